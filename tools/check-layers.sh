#!/usr/bin/env bash
# Checks that includes point one way, and that the engine neither sees R, prints nor exits.
set -euo pipefail
cd "$(dirname "$0")/../src"
status=0

# may_include FOLDER PATTERN: its files include only those of our headers that match.
may_include() {
  ! grep -rnIE '^#\s*include "' "$1" | grep -vE "include \"(($2)/[^\"]*|build_config\\.h)\"" ||
    status=1
}

never() {
  ! grep -rnIE "$2" "$1" || status=1
}

below_graph='base|runtime|ir|ops'
engine="$below_graph|graph|executor|training|kvstore|io"
may_include engine/base base
may_include engine/runtime 'base|runtime'
may_include engine/ir 'base|runtime|ir'
may_include engine/ops "$below_graph"
may_include engine/graph "$below_graph|graph"
for top in executor kvstore io; do may_include "engine/$top" "$below_graph|graph|executor|kvstore|io"; done
may_include engine/training "$engine"
may_include engine/backend "base|runtime|backend"
may_include engine/backend/cpu "base|runtime|backend/cpu"
may_include engine/backend/gpu "base|runtime|backend/gpu"
may_include bindings "$engine|bindings|backend"
never bindings 'include "backend/[a-z]+/'
never . 'include "[^"]*\.\./'
never engine 'include <(R[a-zA-Z_]*(\.h|/)|iostream|cassert)'
never engine '(^|[^_.[:alnum:]])(printf|puts|perror|abort|exit|_Exit|terminate)\(|\bstd(out|err)\b'

((status == 0)) || echo "The lines above break the layering in docs/architecture.md." >&2
exit $status
