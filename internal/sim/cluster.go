package sim

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/input/catalogue"
	"github.com/berth-sched/berth/internal/input/description"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/input/step"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/fieldmask"
	"github.com/berth-sched/berth/internal/nodepool"
	"github.com/berth-sched/berth/internal/scheduler/config"
	"github.com/berth-sched/berth/internal/scheduler/custom"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/plugins"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/sim/controller"
	"github.com/berth-sched/berth/internal/sim/controller/attachdetach"
	"github.com/berth-sched/berth/internal/sim/controller/descheduler"
	"github.com/berth-sched/berth/internal/sim/controller/disruption"
	"github.com/berth-sched/berth/internal/sim/controller/nodeautoscaler"
	"github.com/berth-sched/berth/internal/sim/controller/operator"
	"github.com/berth-sched/berth/internal/sim/controller/podautoscaler"
	"github.com/berth-sched/berth/internal/sim/controller/podgroup"
	"github.com/berth-sched/berth/internal/sim/controller/resourceclaim"
	"github.com/berth-sched/berth/internal/sim/controller/scheduler"
	"github.com/berth-sched/berth/internal/sim/controller/volume"
	"github.com/berth-sched/berth/internal/sim/controller/workload"
	"github.com/berth-sched/berth/internal/sim/helm"
	"github.com/berth-sched/berth/internal/sim/injection"
	"github.com/berth-sched/berth/internal/sim/kubectl"
	"github.com/berth-sched/berth/internal/sim/later"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/undo"
)

// The limits of a simulation. Input past one is refused before any work is done on it.
const (
	MaxNodes    = store.MaxNodes
	MaxPods     = store.MaxPods
	MaxReplicas = store.MaxReplicas
)

// ErrNotFound is wrapped by the error for a name that the cluster does not have.
var ErrNotFound = store.ErrNotFound

// Options adjust a simulation. The zero value is ready for use.
type Options struct {
	// Config gives the profiles. Its extenders are never asked.
	Config config.Config
	// Fields, if set, are the only ones of pods and nodes that the input is sure to have. A custom rule that may read another is not run.
	Fields *fieldmask.Fields
	// Stopped, if set, is asked often. An error from it ends the simulation, and cannot be taken back.
	Stopped func() error
	// Server is what the input shows of the API server.
	Server kube.Server
	// AdmissionPlugins turns some of [admission.PluginNames] on or off, whatever the input shows.
	AdmissionPlugins map[string]bool
	// InstanceTypes are what new nodes can be made of, beside the shapes of the cluster's own.
	InstanceTypes catalogue.Catalogue
	// ToApply are the objects that files and steps will apply. The schedulers among them answer from the start.
	ToApply []runtime.Object
	// Source is the file that the cluster's objects came from, if any, for errors.
	Source string
	// Kinds describe the custom resources whose pods are made.
	Kinds description.Set
	// Peak puts every autoscaled workload at its maximum, before the files and from then on.
	Peak bool
	// NodePools are the node groups that no object shows.
	NodePools nodepool.Pools
	// NoAutoscaler holds the nodes fixed. Otherwise NodeStartup is how long a new one takes to come.
	NoAutoscaler bool
	NodeStartup  time.Duration
	// Startup is how long a pod takes from getting its node to being Ready.
	Startup time.Duration
	// Seed, unless zero, breaks ties and orders simultaneous events pseudo-randomly.
	Seed uint64
	// Namespace is that of steps that name none. It defaults to "default".
	Namespace string
	// Release, if set, says that the files of [Cluster.Run] are the whole of the Helm release of that name in Namespace.
	Release string
	// Read reads the files that a step names, all their objects.
	// It defaults to [manifest.Read]. Objects that it returns with an error are validated, to report all at once.
	Read func(step.Files) ([]manifest.Object, error)
	// BeforePreempting, if set, is called while the victims of a pod are still untouched.
	// It may ask the engine questions, and nothing else.
	BeforePreempting func(pod *v1.Pod)
	// AfterStep, if set, is called at the end of each step outside [Cluster.Try]. It may only ask questions.
	AfterStep func(*Cluster)
}

// SchedulerNames are the schedulers that berth answers for without a configuration.
func SchedulerNames() []string { return []string{v1.DefaultSchedulerName, Berth} }

// SchedulerNames adds those of the configuration's profiles, and sorts them.
func (o *Options) SchedulerNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(SchedulerNames(), o.Config.SchedulerNames()...))))
}

// predictableSchedulers are those whose pods may be moved. With a configuration, how any other chooses would be a guess.
func (o *Options) predictableSchedulers() []string {
	if names := o.Config.SchedulerNames(); len(names) > 0 {
		return names
	}
	return o.SchedulerNames()
}

func (o *Options) engineOptions(known knownSchedulers, objects int) engine.Options {
	return engine.Options{
		SchedulerNames: known.names, Profiles: o.profilesWithGates(known.profiles), DefaultProfile: o.withGates(plugins.DefaultProfile()),
		TieSeed: o.Seed, ExpectedPods: objects,
		Groups: engine.GroupOptions{Upstream: scheduler.IsUpstream},
	}
}

// applier is who applies the files of [Cluster.Run].
func (o *Options) applier() step.Applier {
	if o.Release == "" {
		return step.Applier{}
	}
	return step.Applier{Tool: step.Helm, Release: kube.Release{Name: o.Release, Namespace: o.Namespace}}
}

// Cluster is a simulated cluster. It is not safe for concurrent use.
type Cluster struct {
	options    Options
	schedulers knownSchedulers
	store      *store.Store
	manager    *controller.Manager

	// These are the controllers that queries ask. The manager has them all.
	workloads   *workload.Controller
	operators   *operator.Controller
	autoscalers *podautoscaler.Controller
	volumes     *volume.Controller
	attachments *attachdetach.Controller
	claims      *resourceclaim.Controller
	podGroups   *podgroup.Controller
	budgets     *disruption.Controller
	scheduler   *scheduler.Controller
	descheduler *descheduler.Descheduler
	kubectl     *kubectl.Controller
	helm        *helm.Client
	injector    *injection.Injector
	later       *later.Checker

	nodeAutoscaler *nodeautoscaler.Controller

	// oldSerial is the serial of the last pod made before the change, and oldProblems what was wrong by then.
	oldSerial   int
	oldProblems map[result.ProblemKey]bool

	completed undo.Map[kube.Ref, *v1.Pod]
}

// New returns a cluster of the objects, which are those of a snapshot or of
// [MakeNodes] and so have their defaults. Nothing moves until the first Run.
//
// New fills in what a hand-written snapshot leaves out, such as UIDs and phases.
// After that the objects are never written to, and may serve another cluster.
func New(objects []runtime.Object, options Options) (*Cluster, error) {
	options.Namespace = cmp.Or(options.Namespace, v1.NamespaceDefault)
	known := findSchedulers(objects, &options)
	s := store.New(engine.New(options.engineOptions(known, len(objects))), objects, options.Seed)
	s.Server, s.Stopped, s.RuleFields = options.Server, options.Stopped, custom.FieldsOf(known.profiles).Node
	s.Admitter.Configure(admission.Options{Server: options.Server, Plugins: options.AdmissionPlugins, Namespace: options.Namespace})
	c := &Cluster{options: options, schedulers: known, store: s, manager: controller.NewManager(s)}
	c.addControllers()
	c.noteCompletions()
	if err := c.load(objects); err != nil {
		return nil, store.At(options.Source, err)
	}
	return c, nil
}

// load stores a snapshot as it is.
func (c *Cluster) load(objects []runtime.Object) error {
	volume.CompleteSnapshot(objects)
	// Only a file is held to the limits on one pod: a live cluster's API server bounds
	// its objects, and one odd pod must not stop a rebalancer.
	pods, err := c.store.LoadObjects(objects, c.options.Source != "")
	if err != nil {
		return err
	}
	c.workloads.LoadMissingReplicaSets(pods)
	c.store.LoadPods(pods)
	if err := c.manager.Load(pods); err != nil {
		return err
	}
	c.injector.Load()
	return nil
}

// Validate returns all that is wrong with the objects of files, whatever the cluster. [Cluster.Run] does so too.
func Validate(files []manifest.Object) error { return kubectl.Validate(files) }
