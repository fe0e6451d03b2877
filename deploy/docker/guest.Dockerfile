# What each sandbox's Pod gets its guest from. The context is bin, after GOOS=linux make.
FROM scratch
COPY --chmod=0755 paddock /paddock
USER 65532:65532
ENTRYPOINT ["/paddock"]
