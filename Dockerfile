FROM rust:1.96-slim-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p podballast-cli

FROM debian:trixie-slim
COPY --from=build /source/target/release/podballast /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["podballast"]
