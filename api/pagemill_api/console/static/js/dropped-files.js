// The files of a drop, those within its folders included.

/** Call it during the event. Gives `{ file, path }` for each, or `{ path }` for one that failed. */
export async function droppedFiles({ items }) {
  const found = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const files = [];
  for (const [entry, file] of found) {
    if (entry?.isDirectory) await collect(entry, files);
    else if (file) files.push({ file, path: file.name });
  }
  return files;
}

async function collect(entry, files) {
  const path = entry.fullPath.replace(/^\//, "");
  try {
    if (entry.isFile) files.push({ file: await new Promise(entry.file.bind(entry)), path });
    else for (const inner of await entriesOf(entry)) await collect(inner, files);
  } catch {
    files.push({ path });
  }
}

async function entriesOf(folder) {
  const reader = folder.createReader();
  const entries = [];
  // Each call gives at most a hundred.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) {
    entries.push(...some);
  }
  const isOwn = ({ name }) => !/^(\.|~\$|thumbs\.db$|desktop\.ini$)/i.test(name);
  return entries.filter(isOwn).sort((one, other) => one.name.localeCompare(other.name));
}
