# Generated from the profiles by deploy/serving.py. Do not edit.
cpu:
  image: ''
  command: [pagemill, sidecar, --model, cpu, --host, 127.0.0.1, --port, '8000', --slots, $(SLOTS)]
  slots: 2
  environment: {}
  extracts: false
extract:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, Qwen/Qwen3-4B-Instruct-2507, --served-model-name,
    Qwen/Qwen3-4B-Instruct-2507, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '16384', --disable-uvicorn-access-log]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: true
granite-docling:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, ibm-granite/granite-docling-258M, --served-model-name,
    ibm-granite/granite-docling-258M, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '8192', --disable-uvicorn-access-log, --mm-processor-cache-gb, '0', --no-enable-prefix-caching]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
instruct:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, Qwen/Qwen3-VL-4B-Instruct, --served-model-name,
    Qwen/Qwen3-VL-4B-Instruct, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '8192', --disable-uvicorn-access-log, --limit-mm-per-prompt, '{"image": 1, "video": 0}', --mm-processor-cache-gb,
    '0', --no-enable-prefix-caching]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: true
lightonocr-2:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, lightonai/LightOnOCR-2-1B, --served-model-name,
    lightonai/LightOnOCR-2-1B, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '8192', --disable-uvicorn-access-log, --limit-mm-per-prompt, '{"image": 1}', --mm-processor-cache-gb,
    '0', --no-enable-prefix-caching]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
lightonocr-3:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, lightonai/LightOnOCR-3-1B, --served-model-name,
    lightonai/LightOnOCR-3-1B, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '16384', --disable-uvicorn-access-log, --limit-mm-per-prompt, '{"image": 1}', --mm-processor-cache-gb,
    '0', --no-enable-prefix-caching]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
lightonocr-3-0.8b:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, lightonai/LightOnOCR-3-0.8B, --served-model-name,
    lightonai/LightOnOCR-3-0.8B, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '18000', --disable-uvicorn-access-log, --limit-mm-per-prompt, '{"image": 1, "video": 0}', --mm-processor-cache-gb,
    '0', --no-enable-prefix-caching]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
lightonocr-3-4b:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, lightonai/LightOnOCR-3-4B, --served-model-name,
    lightonai/LightOnOCR-3-4B, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '18000', --disable-uvicorn-access-log, --limit-mm-per-prompt, '{"image": 1, "video": 0}', --mm-processor-cache-gb,
    '0', --no-enable-prefix-caching]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
olmocr-2:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, allenai/olmOCR-2-7B-1025-FP8, --served-model-name,
    allenai/olmOCR-2-7B-1025-FP8, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '16384', --disable-uvicorn-access-log, --limit-mm-per-prompt, '{"video": 0}']
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
paddleocr-vl:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, PaddlePaddle/PaddleOCR-VL-1.5, --served-model-name,
    PaddlePaddle/PaddleOCR-VL-1.5, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '8192', --disable-uvicorn-access-log, --trust-remote-code, --max-num-batched-tokens, '16384', --mm-processor-kwargs,
    '{"min_pixels": 112896, "max_pixels": 1003520}', --mm-processor-cache-gb, '0', --no-enable-prefix-caching]
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
surya-2:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, datalab-to/surya-ocr-2, --served-model-name,
    datalab-to/surya-ocr-2, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '20480', --disable-uvicorn-access-log, --dtype, bfloat16, --gpu-memory-utilization, '0.85', --enable-prefix-caching,
    --mm-processor-kwargs, '{"min_pixels": 3136, "max_pixels": 6291456}']
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
surya-2-blocks:
  image: :0.32.0-transformers5.19.0
  command: [python3, /etc/fitting/fitting.py, vllm, serve, datalab-to/surya-ocr-2, --served-model-name,
    datalab-to/surya-ocr-2, --host, 127.0.0.1, --port, '8000', --max-num-seqs, $(SLOTS), --max-model-len,
    '20480', --disable-uvicorn-access-log, --dtype, bfloat16, --gpu-memory-utilization, '0.85', --enable-prefix-caching,
    --mm-processor-kwargs, '{"min_pixels": 3136, "max_pixels": 6291456}']
  slots: auto
  environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
    VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm}
  extracts: false
