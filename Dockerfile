# One image for gateways, workers and runners. Agents have the programs in a runner's /usr: see docs/deployment.md for adding more.
ARG BASE=node:24-bookworm-slim

FROM $BASE AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# npm pack builds, and picks the same files as for a release.
RUN npm pack --loglevel=warn \
 && mkdir -p image/bin \
 && tar -xzf paddock-*.tgz --strip-components=1 -C image \
 && npm prune --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund \
 && mv node_modules image/ \
 && install -m 755 scripts/paddock.sh image/bin/paddock

FROM $BASE
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
    bash bubblewrap ca-certificates curl git perl python3 python3-pip python3-venv ripgrep tini util-linux \
 && rm -rf /var/lib/apt/lists/*
# A new Docker volume takes its owner from the folder that it is mounted on.
RUN install -d -o 1000 -g 1000 -m 700 /var/lib/paddock /var/lib/paddock/sandboxes /var/lib/paddock-token \
 && install -d -o 1000 -g 1000 -m 755 /var/lib/paddock-passwords
COPY --from=build /build/image /opt/paddock
ENV PATH=/opt/paddock/bin:$PATH PADDOCK_DATA_DIR=/var/lib/paddock PADDOCK_HOST=0.0.0.0
USER 1000:1000
EXPOSE 8080
# A sandbox that is killed leaves orphans, which Node would never reap.
ENTRYPOINT ["tini", "--", "paddock"]
CMD ["gateway"]
