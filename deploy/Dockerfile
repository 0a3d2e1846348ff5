# From the repository's root: docker build -f deploy/Dockerfile -t hyades .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make && strip bin/hyades

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 7432 hyades && install -d -o hyades -m 700 /var/lib/hyades
COPY --from=build /src/bin/hyades /usr/bin/hyades
USER 7432
ENV HYADES_DATA=/var/lib/hyades/data HYADES_LISTEN=0.0.0.0:7432
VOLUME /var/lib/hyades
EXPOSE 7432-7435
ENTRYPOINT ["hyades"]
CMD ["serve"]
