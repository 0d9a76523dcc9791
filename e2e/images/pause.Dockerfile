# Holds a pod's namespaces open. The context is /usr/bin.
FROM scratch
COPY catatonit /catatonit
ENTRYPOINT ["/catatonit", "-P"]
