"""Usage: python tiny_lightonocr.py FOLDER

Writes a checkpoint of LightOnOCR's architecture, a Pixtral encoder before a Qwen3 decoder, with one
narrow layer of each and random weights. It runs in the model servers' Python.
"""

import sys

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

IMAGE, BREAK, END, STOP = "<|image_pad|>", "<|vision_pad|>", "<|vision_end|>", "<|im_end|>"
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}"
    "{{ '" + IMAGE + "' if part.type == 'image' else part.text }}"
    "{% endfor %}{% endif %}" + STOP + "\n{% endfor %}<|im_start|>assistant\n"
)
LAYER = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "head_dim": 64}


def make_tokenizer():
    """A token for each byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.add_special_tokens(["<|im_start|>", STOP, IMAGE, BREAK, END])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=bytewise,
        eos_token=STOP,
        pad_token=STOP,
        image_token=IMAGE,
        image_break_token=BREAK,
        image_end_token=END,
    )


def main(folder):
    tokenizer = make_tokenizer()
    # `do_pad` is null in the makers' checkpoint, which has broken vLLM before.
    images = transformers.PixtralImageProcessor(
        size={"longest_edge": 1540}, patch_size=14, do_pad=None
    )
    transformers.PixtralProcessor(
        images,
        tokenizer,
        patch_size=14,
        spatial_merge_size=2,
        chat_template=TEMPLATE,
        image_token=IMAGE,
        image_break_token=BREAK,
        image_end_token=END,
    ).save_pretrained(folder)

    parts = {
        "vision_config": transformers.PixtralVisionConfig(
            **LAYER, num_attention_heads=1, image_size=1540, patch_size=14
        ),
        "text_config": transformers.Qwen3Config(
            **LAYER,
            num_attention_heads=1,
            num_key_value_heads=1,
            vocab_size=len(tokenizer),
            max_position_embeddings=16_384,
            eos_token_id=tokenizer.eos_token_id,
        ),
        "spatial_merge_size": 2,
        "tie_word_embeddings": False,
    }
    torch.manual_seed(1)
    config = transformers.LightOnOcrConfig(**parts)
    transformers.LightOnOcrForConditionalGeneration(config).save_pretrained(folder)
    # The makers publish those weights under Mistral 3's configuration.
    transformers.Mistral3Config(
        **parts,
        architectures=["LightOnOCRForConditionalGeneration"],
        image_token_index=tokenizer.convert_tokens_to_ids(IMAGE),
        dtype="bfloat16",
    ).save_pretrained(folder)


if __name__ == "__main__":
    main(sys.argv[1])
