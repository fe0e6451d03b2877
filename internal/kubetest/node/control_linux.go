package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/kubetest"
)

type apiClient struct{ *http.Client }

// get decodes an answer of the API server, unless into is nil.
func (c apiClient) get(path string, into any) error {
	response, err := c.Get("https://127.0.0.1:6443" + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	if into == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// startControlPlane leaves out all that would act on a missed heartbeat, since a busy host misses them.
func startControlPlane(n *kubetest.Node, api apiClient) error {
	certificate, key := filepath.Join(machineDir(n), "certificate.pem"), filepath.Join(machineDir(n), "key.pem")
	keep(n, kubetest.Program("etcd"), "--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap", "--log-level=error")
	keep(n, kubetest.Program("kube-apiserver"),
		"--etcd-servers=http://127.0.0.1:2379", "--etcd-healthcheck-timeout=1m", "--etcd-readycheck-timeout=1m",
		"--bind-address=127.0.0.1", "--advertise-address="+kubetest.HostAddress, "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range="+kubetest.ServiceAddress+"/24", "--authorization-mode=RBAC",
		"--disable-admission-plugins=TaintNodesByCondition", "--enable-priority-and-fairness=false",
		"--tls-cert-file="+certificate, "--tls-private-key-file="+key, "--client-ca-file="+certificate,
		"--service-account-issuer=https://kubernetes.test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--kubelet-preferred-address-types=Hostname", "--kubelet-timeout=2m", "--kubelet-certificate-authority="+certificate,
		"--kubelet-client-certificate="+certificate, "--kubelet-client-key="+key)
	if err := await("the API server", func() error { return api.get("/readyz", nil) }); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + n.Kubeconfig(), "--leader-elect=false", "--secure-port=0"}
	keep(n, kubetest.Program("kube-scheduler"), common...)
	keep(n, kubetest.Program("kube-controller-manager"), append(common, "--root-ca-file="+certificate,
		"--controllers=deployment,replicaset,disruption,garbagecollector,namespace,resourcequota,serviceaccount,root-ca-cert-publisher")...)
	return nil
}

func awaitNode(api apiClient) error {
	type condition struct{ Type, Status string }
	return await("the node", func() error {
		var node struct {
			Status struct{ Conditions []condition }
		}
		if err := errors.Join(api.get("/api/v1/nodes/localhost", &node), api.get("/api/v1/namespaces/default/serviceaccounts/default", nil)); err != nil {
			return err
		}
		if !slices.Contains(node.Status.Conditions, condition{"Ready", "True"}) {
			return fmt.Errorf("its conditions are %v", node.Status.Conditions)
		}
		return nil
	})
}
