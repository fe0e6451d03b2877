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
# What it does when idle is most of what a busy host lets it do.
nodeStatusUpdateFrequency: 1m
nodeLeaseDurationSeconds: 600
containerLogMonitorInterval: 10m
syncFrequency: 5m
# The disk is a sparse file, and an image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 50Mi }
