// The choice of a model, for a new job and for a retry.

import { getJson } from "./api.js";
import { modelLabel } from "./wording.js";

/** Returns the models. An option that is there already stays chosen, and keeps its place. */
export async function offerModels(select, signal, ability = "reads_pages") {
  const models = (await getJson("models", signal)).items.filter((model) => model[ability]);
  const wasEmpty = !select.options.length;
  for (const model of models.toSorted((one, other) => other.workers - one.workers)) {
    const known = [...select.options].find((option) => option.value === model.name);
    const option = known ?? select.appendChild(new Option("", model.name));
    if (option.text !== modelLabel(model)) option.text = modelLabel(model);
    if (wasEmpty && model.default) option.selected = true;
  }
  return models;
}
