# Debian, since the Temporal SDK's native core needs glibc.
FROM node:24-bookworm-slim AS base
# That core finds its certificate authorities in the system, not in Node.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /app/dist/starters/cli/main.js /usr/local/bin/teardown

FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/package.json /app/LICENSE ./
ENV NODE_ENV=production
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["/app/dist/starters/cli/main.js"]
CMD ["worker"]
