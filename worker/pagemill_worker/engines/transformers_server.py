"""Serves a model with the transformers library, on CUDA, Apple's MPS or the CPU."""

import json

from pagemill_worker.engines.server import argument_parser, serve


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--weights", required=True, help="a Hub repository or a folder")
    parser.add_argument("--context-size", type=int, required=True)
    parser.add_argument("--device", help="by default the best of cuda, mps and cpu")
    parser.add_argument("--dtype", choices=("bfloat16", "float16", "float32"))
    parser.add_argument("--trust-remote-code", action="store_true")
    parser.add_argument("--stop", action="append", default=[], help="ends every reply; repeatable")
    parser.add_argument("--chat-template-kwargs", type=json.loads, default={}, metavar="JSON")
    flags = parser.parse_args()

    # Importing torch takes seconds, which a mistyped flag should not have to wait for.
    from pagemill_worker.engines.transformers_engine import TransformersEngine

    engine = TransformersEngine(
        flags.weights,
        context_size=flags.context_size,
        device=flags.device,
        dtype=flags.dtype,
        trust_remote_code=flags.trust_remote_code,
        stops=flags.stop,
        chat_template_kwargs=flags.chat_template_kwargs,
    )
    serve(engine, flags)


if __name__ == "__main__":
    main()
