#!/bin/sh
# The image's `paddock`. It adds the settings that docker-compose.yml has generated, for `docker compose exec` as much
# as for the servers. A variable that is set already wins over the file.
main="$(dirname "$0")/../dist/apps/cli/main.js"
generated="$PADDOCK_DATA_DIR/compose.env"
if [ -e "$generated" ]; then exec node --env-file="$generated" "$main" "$@"; fi
exec node "$main" "$@"
