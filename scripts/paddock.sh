#!/bin/sh
# The `paddock` command in the Docker image. It loads the settings that docker-compose.yml has generated, so that the
# servers and `docker compose exec` both get them. A variable that is already set overrides the file.
main="$(dirname "$0")/../dist/apps/cli/main.js"
for generated in /var/lib/paddock-token/compose.env "$PADDOCK_DATA_DIR/compose.env"; do
  if [ -e "$generated" ]; then exec node --env-file="$generated" "$main" "$@"; fi
done
exec node "$main" "$@"
