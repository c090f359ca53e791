package upkeep

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const (
	// A machine that goes down is marked as unreachable before it is back. Its agent reports later than its kubelet.
	unreachableAfter, bootTime, agentStart = 4 * time.Second, 6 * time.Second, 2 * time.Second
	heartbeatInterval                      = 10 * time.Second
)

// Symptom is how a machine's fault shows. A good machine has none.
type Symptom string

// The symptoms.
const (
	DriverDown Symptom = "has lost its driver"
	FailsTest  Symptom = "fails its burn-in"
	Flaky      Symptom = "fails one burn-in in three"
	Slow       Symptom = "is slow"
	BadLink    Symptom = "has a bad link"
)

// Outlook is what a reboot does to a fault.
type Outlook string

// The outlooks.
const (
	Curable Outlook = "until it reboots"
	Lasting Outlook = "for good"
	Fatal   Outlook = "and is dead after a reboot"
)

// Fault is the hidden truth of a machine.
type Fault struct {
	Symptom Symptom
	Outlook Outlook
}

// Machine is what stands behind a node.
type Machine struct {
	Fault Fault
	// Veto is an annotation that the node has, if any.
	Veto     string
	Cordoned bool

	pool *Pool
	slot int
	name string
	// uid is that of the node. A machine that is being replaced has none, until registerAt.
	uid                  types.UID
	registerAt           time.Time
	boots, driverVersion int
	// downSince is zero while the machine runs.
	downSince, bootedAt, lastHeartbeat time.Time
	burnIns                            int
	remediation                        remediation
	jobs                               jobs
}

// Reboot takes the machine down, unless it is.
func (m *Machine) Reboot() {
	if !m.down() {
		m.downSince = time.Now()
	}
}

// UpgradeDriver gives VersionLabel a value that it has never had.
func (m *Machine) UpgradeDriver() { m.driverVersion++ }

// Mend is a person who puts the machine right, and asks for a recheck.
func (m *Machine) Mend() {
	m.Fault = Fault{}
	m.annotate(v1alpha1.RecheckAnnotation, v1alpha1.RecheckAll)
}

// Bypass lets the node go for a time.
func (m *Machine) Bypass(length time.Duration) {
	m.annotate(v1alpha1.BypassAnnotation, time.Now().Add(length).UTC().Format(time.RFC3339))
}

// Scrap removes the machine and its node. Another joins soon, with the fault of the image.
func (m *Machine) Scrap() {
	const orderTime = 3 * time.Second
	m.pool.remove(apiserver.Nodes, m.name)
	*m = Machine{pool: m.pool, slot: m.slot, name: m.name, registerAt: time.Now().Add(orderTime), Fault: m.pool.Image}
}

func (m *Machine) annotate(key, value string) {
	m.editNode(func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) })
}

func (m *Machine) editNode(do func(*corev1.Node)) { edit(m.pool, apiserver.Nodes, m.name, do) }

// node returns nil while the machine has none.
func (m *Machine) node() *corev1.Node {
	if node, _ := m.pool.store.Get(apiserver.Nodes, m.name).(*corev1.Node); node != nil && node.UID == m.uid {
		return node
	}
	return nil
}

func (m *Machine) down() bool     { return !m.downSince.IsZero() }
func (m *Machine) bootID() string { return fmt.Sprint("boot-", m.boots) }
func (m *Machine) zone() string   { return fmt.Sprint("zone-", m.slot%m.pool.Zones) }

func (m *Machine) register(taints []corev1.Taint) {
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: taints}, ObjectMeta: metav1.ObjectMeta{
		Name:   m.name,
		Labels: map[string]string{"pool": "a", corev1.LabelInstanceTypeStable: "large", corev1.LabelTopologyZone: m.zone()},
	}}
	m.report(node)
	m.pool.store.Put(apiserver.Nodes, node)
	m.uid = node.UID
	m.remediation = remediation{}
}

// syncNode is all that writes to the node from outside. After a restore it brings the node up to date, or removes one
// whose machine is gone.
func (m *Machine) syncNode() {
	if m.down() && time.Since(m.downSince) >= bootTime && m.Fault.Outlook != Fatal {
		m.boot()
	}
	stored := m.node()
	if stored == nil {
		if m.pool.remove(apiserver.Nodes, m.name); !time.Now().Before(m.registerAt) && !m.down() {
			m.register([]corev1.Taint{ruleTaint})
		}
		return
	}
	if node := stored.DeepCopy(); m.report(node) {
		m.pool.store.Put(apiserver.Nodes, node)
	}
}

func (m *Machine) boot() {
	m.boots++
	m.downSince = time.Time{}
	m.bootedAt = time.Now()
	if m.Fault.Outlook == Curable {
		m.Fault = Fault{}
	}
	m.pool.note("%s is back as %s, with the fault %v", m.name, m.bootID(), m.Fault)
}

// report says whether it has changed the node.
func (m *Machine) report(node *corev1.Node) bool {
	silent := m.down() && time.Since(m.downSince) >= unreachableAfter
	changes := []bool{
		setTaint(node, corev1.TaintNodeUnreachable, silent),
		setTaint(node, remediationTaint, m.remediation.fences),
		set(&node.Spec.Unschedulable, m.Cordoned || m.remediation.cordons),
		m.reportVeto(node),
	}
	if !m.down() {
		version := fmt.Sprint(m.driverVersion)
		changes = append(changes, set(&node.Status.NodeInfo.BootID, m.bootID()), node.Labels[VersionLabel] != version)
		node.Labels[VersionLabel] = version
		changes = append(changes, time.Since(m.bootedAt) >= agentStart && m.reportDriver(node))
	}
	return slices.Contains(changes, true)
}

func (m *Machine) reportVeto(node *corev1.Node) (changed bool) {
	for _, key := range Vetoes {
		if _, has := node.Annotations[key]; has != (key == m.Veto) {
			changed = true
			delete(node.Annotations, key)
		}
	}
	if m.Veto != "" {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, m.Veto, "true")
	}
	return changed
}

// reportDriver sends heartbeats only while the node is tainted or bypassed, as no others matter, and each takes time.
func (m *Machine) reportDriver(node *corev1.Node) bool {
	condition := corev1.NodeCondition{Type: driverCondition, Status: "True", LastHeartbeatTime: apiserver.Now()}
	if m.Fault.Symptom == DriverDown {
		condition.Status = "False"
	}
	beats := m.lastHeartbeat.Before(m.bootedAt) ||
		time.Since(m.lastHeartbeat) >= heartbeatInterval && (held(node) || time.Now().Before(bypassEnd(node)))
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == driverCondition })
	switch {
	case i < 0:
		node.Status.Conditions = append(node.Status.Conditions, condition)
	case beats || node.Status.Conditions[i].Status != condition.Status:
		node.Status.Conditions[i] = condition
	default:
		return false
	}
	m.lastHeartbeat = time.Now()
	return true
}

func set[T comparable](field *T, value T) (changed bool) {
	changed = *field != value
	*field = value
	return changed
}

func setTaint(node *corev1.Node, key string, present bool) (changed bool) {
	if hasTaint(node, key) == present {
		return false
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	if present {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return true
}
