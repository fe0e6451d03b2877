package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/kubetest"
)

// enforcer stands in for a network plugin that knows NetworkPolicy, as far as package kubetest says.
type enforcer struct {
	node *kubetest.Node
	api  apiClient

	mu sync.Mutex
	// addresses are the Pods', by UID.
	addresses map[string]netip.Addr
	applied   string
}

type list[Spec any] struct {
	Items []struct {
		Metadata struct{ Name, UID string }
		Spec     Spec
	}
}

type policySpec struct {
	PodSelector struct {
		MatchLabels      map[string]string
		MatchExpressions []struct {
			Key, Operator string
			Values        []string
		}
	}
	PolicyTypes     []string
	Ingress, Egress []json.RawMessage
}

func enforcePolicies(n *kubetest.Node, api apiClient) error {
	listener, err := net.Listen("tcp", "127.0.0.1:6444")
	if err != nil {
		return err
	}
	e := &enforcer{node: n, api: api, addresses: map[string]netip.Addr{}}
	go func() { _ = http.Serve(listener, e) }()
	go func() {
		for range time.Tick(2 * time.Second) {
			_ = e.apply() // the next turn tries again
		}
	}()
	return nil
}

// ServeHTTP hears of a new Pod from machine/plugin.
func (e *enforcer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var result struct {
		IPs []struct{ Address netip.Prefix }
	}
	args, argsErr := url.ParseQuery(strings.ReplaceAll(r.Header.Get("Cni-Args"), ";", "&"))
	if err := errors.Join(argsErr, json.NewDecoder(r.Body).Decode(&result)); err != nil || len(result.IPs) != 1 {
		http.Error(w, fmt.Sprint("want one address: ", err), http.StatusBadRequest)
		return
	}
	e.mu.Lock()
	e.addresses[args.Get("K8S_POD_UID")] = result.IPs[0].Address.Addr()
	e.mu.Unlock()
	if err := e.apply(); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (e *enforcer) apply() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var namespaces list[struct{}]
	if err := e.api.get("/api/v1/namespaces?labelSelector="+url.QueryEscape(kubetest.EnforceLabel+"=true"), &namespaces); err != nil {
		return err
	}
	// For each match of iptables that some policy selects, whether one allows anything.
	open := map[string]bool{}
	for _, namespace := range namespaces.Items {
		if err := e.judge(namespace.Metadata.Name, open); err != nil {
			return err
		}
	}
	var rules strings.Builder
	for _, match := range slices.Sorted(maps.Keys(open)) {
		if !open[match] {
			fmt.Fprintf(&rules, "-A policies %s -j DROP\n", match)
		}
	}
	if rules.String() == e.applied {
		return nil
	}
	if _, err := e.node.Shell("iptables-nft-restore --noflush <<END\n*filter\n:policies -\n" + rules.String() + "COMMIT\nEND"); err != nil {
		return err
	}
	e.applied = rules.String()
	return nil
}

func (e *enforcer) judge(namespace string, open map[string]bool) error {
	var policies list[policySpec]
	if err := e.api.get("/apis/networking.k8s.io/v1/namespaces/"+namespace+"/networkpolicies", &policies); err != nil {
		return err
	}
	for _, policy := range policies.Items {
		var pods list[struct{}]
		if err := e.api.get("/api/v1/namespaces/"+namespace+"/pods?labelSelector="+url.QueryEscape(policy.Spec.selector()), &pods); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			address, known := e.addresses[pod.Metadata.UID]
			if !known {
				continue
			}
			for _, direction := range policy.Spec.PolicyTypes {
				match, rules := "-s "+address.String(), policy.Spec.Egress
				if direction == "Ingress" {
					match, rules = "-d "+address.String(), policy.Spec.Ingress
				}
				open[match] = open[match] || len(rules) > 0
			}
		}
	}
	return nil
}

// selector returns the policy's in the form of a query.
func (p policySpec) selector() string {
	var terms []string
	for key, value := range p.PodSelector.MatchLabels {
		terms = append(terms, key+"="+value)
	}
	for _, e := range p.PodSelector.MatchExpressions {
		switch e.Operator {
		case "Exists":
			terms = append(terms, e.Key)
		case "DoesNotExist":
			terms = append(terms, "!"+e.Key)
		default:
			terms = append(terms, fmt.Sprintf("%s %s (%s)", e.Key, strings.ToLower(e.Operator), strings.Join(e.Values, ",")))
		}
	}
	return strings.Join(terms, ",")
}
