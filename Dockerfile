FROM rust:1.96-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p podballast-cli

# The binary is static, and trusts the cluster's own CA, so the image needs nothing else.
FROM scratch
COPY --from=build /source/target/release/podballast /podballast
USER 65532:65532
ENTRYPOINT ["/podballast"]
