# The server. The context is bin, after GOOS=linux make. Of its base it needs only CA certificates.
ARG BASE=gcr.io/distroless/static-debian12
FROM $BASE
COPY --chmod=0755 paddock paddockd /usr/local/bin/
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["/usr/local/bin/paddockd"]
