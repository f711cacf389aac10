"""Any image-text-to-text model that the transformers library can load."""

import os
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import structlog
import tokenizers.decoders  # type: ignore[import-not-found, unused-ignore]
import torch
import transformers

from pagemill_worker.engines.chat_request import BadPrompt, Prompt
from pagemill_worker.engines.engine import Finish
from pagemill_worker.engines.transformers_stops import StopFilter

log = structlog.get_logger()


class TransformersEngine:
    """Answers one request at a time: models keep a request's state, such as rope offsets."""

    def __init__(
        self,
        weights: str,
        *,
        context_size: int,
        device: str | None,
        dtype: str | None,
        trust_remote_code: bool,
        stops: Sequence[str],
        chat_template_kwargs: Mapping[str, Any],
    ) -> None:
        self.context_size = context_size
        self._stops = stops
        self._template_kwargs = chat_template_kwargs
        device = device or _best_device()
        processor_class, model_class = _classes_for(weights)
        self._processor = processor_class.from_pretrained(
            weights, trust_remote_code=trust_remote_code
        )
        model, loading = model_class.from_pretrained(
            weights,
            dtype=dtype or _best_dtype(device),
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
        )
        # transformers fills them with random numbers, and the model then invents every page.
        if missing := sorted(loading["missing_keys"]):
            raise SystemExit(
                f"{weights} lacks {len(missing)} of the weights of a {type(model).__name__}, such "
                f"as {missing[0]}. Check the checkpoint, or use the backend vllm."
            )
        self._model = model.to(device)
        ends = self._model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self._end_tokens = {*ends, self._processor.tokenizer.eos_token_id} - {None}
        self._turn = threading.Lock()
        self._model_thread = ThreadPoolExecutor(1, thread_name_prefix="model")
        log.info("model_loaded", weights=weights, device=device, dtype=str(self._model.dtype))

    def generate(self, prompt: Prompt, stop: threading.Event) -> Iterator[str | Finish]:
        conversation = [
            {"role": message.role, "content": list(map(_content, message.parts()))}
            for message in prompt.messages
        ]
        with self._turn:
            if stop.is_set():
                return
            inputs = self._encode(conversation)
            prompt_tokens = inputs["input_ids"].shape[1]
            limit = self._token_limit(prompt, prompt_tokens)
            decode = self._decoder(prompt.skip_special_tokens)
            text = StopFilter(self._stops)
            count, ended = 0, False
            with closing(self._tokens(inputs, _sampling(prompt), limit, stop)) as tokens:
                for token in tokens:
                    count += 1
                    if token not in self._end_tokens and (piece := text.feed(decode(token))):
                        yield piece
                    if ended := token in self._end_tokens or text.stopped:
                        break
        if rest := text.flush():
            yield rest
        yield Finish("stop" if ended else "length", prompt_tokens, count)

    def _encode(self, conversation: list[dict[str, Any]]) -> Any:
        try:
            inputs = self._processor.apply_chat_template(
                conversation,
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                **self._template_kwargs,
            )
        except ValueError as error:
            raise BadPrompt(f"The model cannot take these messages: {error}", "messages") from error
        return inputs.to(self._model.device, dtype=self._model.dtype)

    def _token_limit(self, prompt: Prompt, prompt_tokens: int) -> int:
        room = self.context_size - prompt_tokens
        if (prompt.token_limit or 1) > room:
            raise BadPrompt(
                f"This model's maximum context length is {self.context_size} tokens, and the "
                f"prompt takes {prompt_tokens}. Please request fewer output tokens.",
                "max_tokens",
            )
        return prompt.token_limit or room

    def _decoder(self, skip_special_tokens: bool) -> Callable[[int], str]:
        """Yields nothing for a token that ends within a character."""
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=skip_special_tokens)
        tokenizer = self._processor.tokenizer.backend_tokenizer
        return lambda token: stream.step(tokenizer, token) or ""

    def _tokens(
        self, inputs: Any, sampling: dict[str, Any], limit: int, stop: threading.Event
    ) -> Generator[int, None, None]:
        """The model halts when this is closed, and has halted when closing returns."""
        tokens: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        closed = threading.Event()

        def after_step(sequence: Any, _scores: Any, **_: Any) -> Any:
            tokens.put(int(sequence[0, -1]))
            return torch.tensor([stop.is_set() or closed.is_set()], device=sequence.device)

        run = self._model_thread.submit(
            self._model.generate,
            **inputs,
            **sampling,
            max_new_tokens=limit,
            use_cache=True,
            stopping_criteria=transformers.StoppingCriteriaList([after_step]),
        )
        run.add_done_callback(lambda _: tokens.put(None))
        try:
            yield from iter(tokens.get, None)
        finally:
            closed.set()
            if isinstance(error := run.exception(), torch.AcceleratorError):
                # Every later call would fail too. Only a new process gets the device back.
                log.error("device_lost", error=str(error))
                os._exit(1)
        run.result()


def _content(part: object) -> dict[str, Any]:
    kind = "text" if isinstance(part, str) else "image"
    return {"type": kind, kind: part}


def _sampling(prompt: Prompt) -> dict[str, Any]:
    """What a request leaves out comes from the model's own generation config."""
    options: dict[str, Any] = {"repetition_penalty": prompt.repetition_penalty}
    if prompt.temperature == 0:
        options["do_sample"] = False
    elif prompt.temperature or prompt.top_p:
        options |= {"do_sample": True, "temperature": prompt.temperature, "top_p": prompt.top_p}
    return {name: value for name, value in options.items() if value is not None}


def _classes_for(weights: str) -> tuple[Any, Any]:
    config, _ = transformers.PreTrainedConfig.get_config_dict(weights)
    # Its configuration says that it is Mistral 3, whose encoder has other names.
    if "LightOnOCRForConditionalGeneration" in (config.get("architectures") or ()):
        return transformers.LightOnOcrProcessor, transformers.LightOnOcrForConditionalGeneration
    return transformers.AutoProcessor, transformers.AutoModelForImageTextToText


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _best_dtype(device: str) -> str:
    """Never float16, in which some of these models overflow."""
    if device.startswith("cuda"):
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "bfloat16" if device == "mps" else "float32"
