package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/upkeep"
)

// These are stories of retests, pairs and repair.

var podWatches = apiserver.Scope{Verbs: watches, Resource: apiserver.Pods}

// poolOf returns nodes under a rule that has a burn-in, and repairs in two steps.
func poolOf(nodes int) *upkeep.Setup {
	setup := &upkeep.Setup{Nodes: nodes, Zones: 1, Remediator: upkeep.ByCondition, Rule: upkeep.NewRule()}
	setup.Rule.MaxHeld = new(intstr.FromString("100%"))
	setup.Rule.Checks = []v1alpha1.Check{upkeep.NewTest(upkeep.BurnIn)}
	setup.Rule.Repair = &v1alpha1.Repair{
		Steps: []v1alpha1.RepairStep{v1alpha1.RepairReboot, v1alpha1.RepairReplace},
		After: &metav1.Duration{Duration: 4 * time.Second}, Timeout: &metav1.Duration{Duration: 25 * time.Second},
		MaxReplacements: new(int32(1)),
	}
	return setup
}

func retested(setup *upkeep.Setup, every time.Duration) *upkeep.Setup {
	setup.Rule.Checks[0].Test.Retest = &v1alpha1.Retest{Every: &metav1.Duration{Duration: every}}
	return setup
}

// tellOfPool plays steps once the nodes are in service, and then has the pool come to rest. It returns what the judge
// has counted.
func tellOfPool(t *testing.T, setup *upkeep.Setup, steps ...step) map[string]int {
	t.Helper()
	scenario := Scenario{
		settings: settings{Nodes: setup.Nodes, Rules: 1, Replicas: 1, Workers: 4, QPS: -1, Tests: true, Replace: true},
		pool:     setup, steps: append(startUpkeep(setup, time.Hour), wait(10*time.Second)),
	}
	scenario.steps = append(append(scenario.steps, steps...), settlePool)
	result := play(t, t.Name(), scenario)
	if result.Failure != nil {
		t.Fatalf("%v\n%s", result.Failure, result.Story)
	}
	return result.Checked
}

// killAfterWrite kills the manager once so many more of its writes are stored. It never learns of the last.
func killAfterWrite(writes int, killed *bool) step {
	return newStep(func(c *cluster) {
		c.change(func(world) {
			c.afterWrite = func(write *apiserver.Request) {
				if writes--; writes == 0 {
					*killed = true
					c.journal.add("the manager is killed")
					c.pool.Trouble(takeOver)
					write.Client.CutNow()
					c.replicas[0].current.Load().terminate()
				}
			}
		})
	}, "the manager is to be killed after %d writes", writes)
}

func TestARepairSurvivesAKillAfterEachOfItsWrites(t *testing.T) {
	for name, story := range map[string]struct {
		remediator   upkeep.Remediator
		fault        upkeep.Fault
		replacements int
	}{
		"a reboot cures it":   {upkeep.ByLabel, upkeep.Fault{Symptom: upkeep.DriverDown, Outlook: upkeep.Curable}, 0},
		"it fails once more":  {upkeep.ByCondition, upkeep.Fault{Symptom: upkeep.FailsTest, Outlook: upkeep.Lasting}, 1},
		"it never comes back": {upkeep.ByCondition, upkeep.Fault{Symptom: upkeep.DriverDown, Outlook: upkeep.Fatal}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			if *steps <= quickSteps && story.fault.Symptom != upkeep.FailsTest {
				t.Skip("only make simulate runs this")
			}
			writes := 0
			for killed := true; killed; {
				killed = false
				writes++
				setup := retested(poolOf(2), time.Hour)
				setup.Remediator = story.remediator
				setup.Rule.Checks[0].Test.Retries = new(int32(0))
				setup.Rule.Checks[0].Test.Retest.OnLabelChange = v1alpha1.LabelKeys{upkeep.VersionLabel}
				counted := tellOfPool(t, setup, killAfterWrite(writes, &killed), setFault(0, story.fault),
					machineChange(0, (*upkeep.Machine).UpgradeDriver, "gets a new driver"), wait(5*time.Second))
				for what, want := range map[string]int{
					"requests to reboot": 1, fmt.Sprint("reboots by a remediator that ", story.remediator): 1,
					"requests to replace": story.replacements, "machines replaced": story.replacements,
					"at rest: in service": setup.Nodes,
				} {
					if counted[what] != want {
						t.Errorf("killed after write %d: %d %s, want %d", writes, counted[what], what, want)
					}
				}
			}
			t.Logf("killed after each of %d writes", writes-1)
		})
	}
}

func TestARetestHasNoResultIfASilentWatchMayHaveMissedAJob(t *testing.T) {
	const every = 30 * time.Second
	counted := tellOfPool(t, retested(poolOf(1), every), trouble(silence(podWatches)),
		untilATestRuns, submit(0, upkeep.Job{Length: time.Second}), wait(2*time.Minute))
	if counted["runs that met work, and had no result"] != 1 {
		t.Errorf("the job did not meet the retest: %v", counted)
	}
}

func TestABadPartnerInServiceKeepsNoBadLinkFromBeingFound(t *testing.T) {
	badLink := upkeep.Fault{Symptom: upkeep.BadLink, Outlook: upkeep.Curable}
	for partner := 1; partner < 4; partner++ {
		setup := poolOf(4)
		setup.Rule.Checks = []v1alpha1.Check{upkeep.NewTest(upkeep.Fabric)}
		setup.Rule.Checks[0].Test.Retest = &v1alpha1.Retest{OnLabelChange: v1alpha1.LabelKeys{upkeep.VersionLabel}}
		counted := tellOfPool(t, setup, setFault(0, badLink), setFault(partner, badLink),
			machineChange(0, (*upkeep.Machine).UpgradeDriver, "gets a new driver"), wait(20*time.Minute))
		if counted["nodes back in service after a reboot"] != 1 {
			t.Errorf("beside the bad node %d, the node was not repaired: %v", partner, counted)
		}
	}
}

func TestAGoodNodeTriesEachOfItsPartnersAgain(t *testing.T) {
	cordon := func(cordoned bool) step {
		return machineChange(1, func(m *upkeep.Machine) { m.Cordoned = cordoned }, "is cordoned or uncordoned")
	}
	setup := poolOf(3)
	setup.Rule.Checks = []v1alpha1.Check{upkeep.NewTest(upkeep.Fabric)}
	setup.Rule.Checks[0].Test.Retest = &v1alpha1.Retest{OnLabelChange: v1alpha1.LabelKeys{upkeep.VersionLabel}}
	// The good partner is the first that it fails with, and so stays among those that it has tried.
	counted := tellOfPool(t, setup, setFault(1, upkeep.Fault{Symptom: upkeep.BadLink, Outlook: upkeep.Lasting}),
		cordon(true), wait(5*time.Second), switchIsDown(true),
		machineChange(0, (*upkeep.Machine).UpgradeDriver, "gets a new driver"), wait(10*time.Second),
		cordon(false), wait(5*time.Minute), switchIsDown(false), wait(15*time.Minute))
	if counted["at rest: in service"] < 3 {
		t.Errorf("the good node stayed held: %v", counted)
	}
}

// Each of the two good nodes in service could fail with one of the two bad ones for ever.
func TestTwoGoodNodesAmongBadOnesFindEachOther(t *testing.T) {
	setup := poolOf(5)
	setup.Rule.Checks = []v1alpha1.Check{upkeep.NewTest(upkeep.Fabric)}
	setup.Rule.Checks[0].Test.MaxConcurrent = new(int32(1))
	setup.Rule.Checks[0].Test.Retest = &v1alpha1.Retest{OnLabelChange: v1alpha1.LabelKeys{upkeep.VersionLabel}}
	bad := upkeep.Fault{Symptom: upkeep.BadLink, Outlook: upkeep.Lasting}
	for _, others := range [][2]int{{1, 4}, {2, 3}} {
		counted := tellOfPool(t, setup, setFault(0, bad), setFault(others[0], bad), setFault(others[1], bad),
			wait(5*time.Second), switchIsDown(true), machineChange(0, (*upkeep.Machine).UpgradeDriver, "gets a new driver"),
			wait(40*time.Minute), switchIsDown(false), wait(time.Hour))
		if counted["requests for a failure in pairs"] == 0 {
			t.Errorf("beside the bad nodes %v, the one that was due was not found: %v", others, counted)
		}
	}
}

// The judge counts the patches that are refused.
func TestANodeThatIsToGiveUpItsPlaceBacksOff(t *testing.T) {
	setup := poolOf(6)
	setup.Rule.MaxHeld = new(intstr.FromInt32(1))
	setup.Rule.Checks[0].Test.Retest = &v1alpha1.Retest{OnLabelChange: v1alpha1.LabelKeys{upkeep.VersionLabel}}
	refusal := apiserver.Fault{
		Scope: apiserver.Scope{Verbs: patches, Resource: apiserver.Nodes}, Effect: apiserver.Forbid, For: 10 * time.Second,
	}
	tellOfPool(t, setup, machineChange(0, func(m *upkeep.Machine) { m.Submit(upkeep.Job{Length: time.Minute}) }, "gets a job"),
		wait(5*time.Second), machineChange(0, (*upkeep.Machine).UpgradeDriver, "gets a new driver"), wait(5*time.Second),
		together(inject(refusal), setFault(1, upkeep.Fault{Symptom: upkeep.DriverDown, Outlook: upkeep.Lasting}), wait(10*time.Second)))
}

// A partner loses its driver just as its run passes, and is back when the limit has no room for its own test.
func TestAPassOfAnEarlierRunLeavesATestDue(t *testing.T) {
	setup := poolOf(4)
	setup.Rule.MaxHeld, setup.Rule.Repair = nil, nil
	setup.Rule.Checks = []v1alpha1.Check{upkeep.NewTest(upkeep.Fabric)}
	setup.Rule.Checks[0].Test.Retest = &v1alpha1.Retest{
		OnLabelChange: v1alpha1.LabelKeys{upkeep.VersionLabel}, OnRecovery: true,
	}
	upgrade := func(slot int) step { return machineChange(slot, (*upkeep.Machine).UpgradeDriver, "gets a new driver") }
	job := upkeep.Job{Length: 10 * time.Second}
	lateResult := apiserver.Fault{
		Scope: apiserver.Scope{Verbs: patches, Resource: apiserver.Tasks}, Effect: apiserver.Hang, For: 6 * time.Second,
	}
	counted := tellOfPool(t, setup, submit(2, job), submit(3, job), wait(2*time.Second),
		upgrade(1), untilATestRuns, wait(3*time.Second), trouble(inject(lateResult)), wait(4*time.Second),
		setFault(0, upkeep.Fault{Symptom: upkeep.DriverDown, Outlook: upkeep.Curable}), wait(10*time.Second),
		upgrade(2), upgrade(3), untilATestRuns,
		machineChange(0, func(m *upkeep.Machine) { m.Fault = upkeep.Fault{} }, "is good again"), wait(time.Minute))
	if counted["at rest: in service"] != setup.Nodes {
		t.Errorf("a node stayed held: %v", counted)
	}
}

// Someone takes the request off a node and cordons it.
func TestARepairWhoseRequestIsGoneKeepsNoPlaceWhileItIsVetoed(t *testing.T) {
	setup := poolOf(10)
	setup.Remediator, setup.Rule.Checks = upkeep.NoRemediator, nil
	setup.Rule.Repair.Steps = []v1alpha1.RepairStep{v1alpha1.RepairReboot}
	dead := upkeep.Fault{Symptom: upkeep.DriverDown, Outlook: upkeep.Lasting}
	takeOff := nodeChange(nodeName(0), func(node *corev1.Node) {
		delete(node.Labels, v1alpha1.RebootRequestedLabel)
		node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == v1alpha1.NodeConditionRebootRequested
		})
	}, "loses its request")
	counted := tellOfPool(t, setup, setFault(0, dead), wait(10*time.Second),
		machineChange(0, func(m *upkeep.Machine) { m.Cordoned = true }, "is cordoned"), wait(2*time.Second),
		takeOff, wait(30*time.Second), setFault(1, dead), wait(10*time.Second))
	if counted["requests to reboot"] != 2 {
		t.Errorf("the other node got no request: %v", counted)
	}
}

func switchIsDown(down bool) step {
	return poolChange(func(p *upkeep.Pool) { p.SwitchIsDown = down }, "the switch is down: %t", down)
}

var untilATestRuns = newStep(func(c *cluster) {
	for runs := false; !runs && !c.failed(); time.Sleep(100 * time.Millisecond) {
		c.change(func(w world) {
			for _, pod := range w.List(apiserver.Pods) {
				runs = runs || len(pod.GetFinalizers()) > 0
			}
		})
	}
}, "a test's pod is bound")
