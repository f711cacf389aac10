# Generated from the profiles by deploy/serving.py. Do not edit.
services:
  cpu:
    image: pagemill:local
    pull_policy: never
    command: pagemill sidecar --model cpu --host 0.0.0.0 --port 8000 --slots ${SLOTS:-2}
    environment: {PAGEMILL_PROFILES_FILE: /etc/pagemill/profiles.toml}
  extract:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: python3 /etc/fitting/fitting.py vllm serve Qwen/Qwen3-4B-Instruct-2507 --served-model-name
      Qwen/Qwen3-4B-Instruct-2507 --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      16384 --disable-uvicorn-access-log ${SIDECAR_FLAGS:-}
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  granite-docling:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: python3 /etc/fitting/fitting.py vllm serve ibm-granite/granite-docling-258M --served-model-name
      ibm-granite/granite-docling-258M --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      8192 --disable-uvicorn-access-log --mm-processor-cache-gb 0 --no-enable-prefix-caching ${SIDECAR_FLAGS:-}
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  instruct:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve Qwen/Qwen3-VL-4B-Instruct --served-model-name
      Qwen/Qwen3-VL-4B-Instruct --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      8192 --disable-uvicorn-access-log --limit-mm-per-prompt ''{"image": 1, "video": 0}'' --mm-processor-cache-gb
      0 --no-enable-prefix-caching ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  lightonocr-2:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve lightonai/LightOnOCR-2-1B --served-model-name
      lightonai/LightOnOCR-2-1B --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      8192 --disable-uvicorn-access-log --limit-mm-per-prompt ''{"image": 1}'' --mm-processor-cache-gb
      0 --no-enable-prefix-caching ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  lightonocr-3:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve lightonai/LightOnOCR-3-1B --served-model-name
      lightonai/LightOnOCR-3-1B --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      16384 --disable-uvicorn-access-log --limit-mm-per-prompt ''{"image": 1}'' --mm-processor-cache-gb
      0 --no-enable-prefix-caching ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  lightonocr-3-0.8b:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve lightonai/LightOnOCR-3-0.8B --served-model-name
      lightonai/LightOnOCR-3-0.8B --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      18000 --disable-uvicorn-access-log --limit-mm-per-prompt ''{"image": 1, "video": 0}'' --mm-processor-cache-gb
      0 --no-enable-prefix-caching ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  lightonocr-3-4b:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve lightonai/LightOnOCR-3-4B --served-model-name
      lightonai/LightOnOCR-3-4B --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      18000 --disable-uvicorn-access-log --limit-mm-per-prompt ''{"image": 1, "video": 0}'' --mm-processor-cache-gb
      0 --no-enable-prefix-caching ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  olmocr-2:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve allenai/olmOCR-2-7B-1025-FP8 --served-model-name
      allenai/olmOCR-2-7B-1025-FP8 --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      16384 --disable-uvicorn-access-log --limit-mm-per-prompt ''{"video": 0}'' ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  paddleocr-vl:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve PaddlePaddle/PaddleOCR-VL-1.5 --served-model-name
      PaddlePaddle/PaddleOCR-VL-1.5 --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len
      8192 --disable-uvicorn-access-log --trust-remote-code --max-num-batched-tokens 16384 --mm-processor-kwargs
      ''{"min_pixels": 112896, "max_pixels": 1003520}'' --mm-processor-cache-gb 0 --no-enable-prefix-caching
      ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  surya-2:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve datalab-to/surya-ocr-2 --served-model-name datalab-to/surya-ocr-2
      --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len 20480 --disable-uvicorn-access-log
      --dtype bfloat16 --gpu-memory-utilization 0.85 --enable-prefix-caching --mm-processor-kwargs ''{"min_pixels":
      3136, "max_pixels": 6291456}'' ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
  surya-2-blocks:
    image: ${SIDECAR_IMAGE:-pagemill-vllm:0.32.0-transformers5.19.0}
    entrypoint: []
    command: 'python3 /etc/fitting/fitting.py vllm serve datalab-to/surya-ocr-2 --served-model-name datalab-to/surya-ocr-2
      --host 0.0.0.0 --port 8000 --max-num-seqs ${SLOTS:-auto} --max-model-len 20480 --disable-uvicorn-access-log
      --dtype bfloat16 --gpu-memory-utilization 0.85 --enable-prefix-caching --mm-processor-kwargs ''{"min_pixels":
      3136, "max_pixels": 6291456}'' ${SIDECAR_FLAGS:-}'
    environment: {DO_NOT_TRACK: '1', HF_HUB_DISABLE_TELEMETRY: '1', VLLM_NO_USAGE_STATS: '1', PYTHONUNBUFFERED: '1',
      VLLM_HOST_IP: 127.0.0.1, HOME: /home/vllm, HUGGING_FACE_HUB_TOKEN: '${HF_TOKEN:-}'}
    user: '2000:0'
    init: true
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            device_ids: ['${GPU:-0}']
            capabilities: [gpu]
    volumes: ['models:/home/vllm/.cache']
