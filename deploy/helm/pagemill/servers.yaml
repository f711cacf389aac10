# Generated from the profiles by deploy/serving.py. Do not edit.
cpu:
  image: ''
  command: [pagemill, sidecar, --model, cpu, --host, 127.0.0.1, --port, '8000', --slots, $(SLOTS)]
  slots: 2
  environment: {}
granite-docling:
  image: vllm/vllm-openai:v0.32.0
  command: [vllm, serve, ibm-granite/granite-docling-258M, --served-model-name, ibm-granite/granite-docling-258M,
    --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '8192', --disable-uvicorn-access-log,
    --mm-processor-cache-gb, '0', --no-enable-prefix-caching]
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
instruct:
  image: vllm/vllm-openai:v0.30.0
  command: [vllm, serve, Qwen/Qwen3-VL-4B-Instruct, --served-model-name, Qwen/Qwen3-VL-4B-Instruct, --host,
    127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '8192', --disable-uvicorn-access-log,
    --limit-mm-per-prompt, '{"image": 1, "video": 0}', --mm-processor-cache-gb, '0', --no-enable-prefix-caching]
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
lightonocr-2:
  image: vllm/vllm-openai:v0.30.0
  command: [vllm, serve, lightonai/LightOnOCR-2-1B, --served-model-name, lightonai/LightOnOCR-2-1B, --host,
    127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '8192', --disable-uvicorn-access-log,
    --limit-mm-per-prompt, '{"image": 1}', --mm-processor-cache-gb, '0', --no-enable-prefix-caching]
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
lightonocr-3:
  image: vllm/vllm-openai:v0.30.0
  command: [vllm, serve, lightonai/LightOnOCR-3-1B, --served-model-name, lightonai/LightOnOCR-3-1B, --host,
    127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '8192', --disable-uvicorn-access-log,
    --limit-mm-per-prompt, '{"image": 1}', --mm-processor-cache-gb, '0', --no-enable-prefix-caching]
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
olmocr-2:
  image: vllm/vllm-openai:v0.30.0
  command: [vllm, serve, allenai/olmOCR-2-7B-1025-FP8, --served-model-name, allenai/olmOCR-2-7B-1025-FP8,
    --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '16384', --disable-uvicorn-access-log,
    --limit-mm-per-prompt, '{"video": 0}']
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
paddleocr-vl:
  image: vllm/vllm-openai:v0.30.0
  command: [vllm, serve, PaddlePaddle/PaddleOCR-VL-1.5, --served-model-name, PaddlePaddle/PaddleOCR-VL-1.5,
    --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '8192', --disable-uvicorn-access-log,
    --trust-remote-code, --max-num-batched-tokens, '16384', --mm-processor-kwargs, '{"min_pixels": 112896,
      "max_pixels": 1003520}', --mm-processor-cache-gb, '0', --no-enable-prefix-caching]
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
surya-2:
  image: vllm/vllm-openai:v0.20.1
  command: [vllm, serve, datalab-to/surya-ocr-2, --served-model-name, datalab-to/surya-ocr-2, --host,
    127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '20480', --disable-uvicorn-access-log,
    --dtype, bfloat16, --gpu-memory-utilization, '0.85', --max-num-batched-tokens, '8192', --enable-prefix-caching,
    --mm-processor-kwargs, '{"min_pixels": 3136, "max_pixels": 6291456}', --speculative-config, '{"method":
      "mtp", "num_speculative_tokens": 2}']
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
surya-2-blocks:
  image: vllm/vllm-openai:v0.20.1
  command: [vllm, serve, datalab-to/surya-ocr-2, --served-model-name, datalab-to/surya-ocr-2, --host,
    127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len, '20480', --disable-uvicorn-access-log,
    --dtype, bfloat16, --gpu-memory-utilization, '0.85', --max-num-batched-tokens, '8192', --enable-prefix-caching,
    --mm-processor-kwargs, '{"min_pixels": 3136, "max_pixels": 6291456}', --speculative-config, '{"method":
      "mtp", "num_speculative_tokens": 2}']
  slots: 32
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1}
