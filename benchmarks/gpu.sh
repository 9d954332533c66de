#!/usr/bin/env bash
# Check the CUDA path, and time it. It takes the options of speed.py.
set -euo pipefail
python -c "from lymphstage.networks.device import require_gpu; require_gpu()"
python -m pytest -q "$(dirname "$0")"/../tests/{networks,inference,training}
python "$(dirname "$0")/speed.py" "$@"
