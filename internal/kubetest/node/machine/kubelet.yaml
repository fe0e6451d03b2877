apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
tlsCertFile: /mnt/host/machine/certificate.pem
tlsPrivateKeyFile: /mnt/host/machine/key.pem
authentication:
  x509: { clientCAFile: /mnt/host/machine/certificate.pem }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }
runtimeRequestTimeout: 10m
nodeStatusUpdateFrequency: 5s
# The disk is a sparse file, and an image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 50Mi }
