package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/util/parallel"
)

// An alias stands in the file for a value that only the holder of the key may see. It is a zero
// and then letters that are neither hexadecimal nor in a revision hash, so it is valid in any
// name or label, and is not mistaken for a real value.
const (
	aliasStart   = "0"
	aliasLetters = "ghjklmnpqrstvwxz"
	// A hash's alias is as long as the longest revision hash. Were it as long as its own hash,
	// that length would rule out most guesses.
	hashAliasLetters = 9
	// The alias of any other value is long enough that no two are the same.
	valueAliasLetters = 25
)

var aliasPattern = regexp.MustCompile(fmt.Sprintf(`\b%s[%s]{%d,}\b`, aliasStart, aliasLetters, hashAliasLetters))

func hasAlias(text string) bool { return aliasPattern.MatchString(text) }

// aliasTable gives the real value of each alias, and the real name for each name that was cut
// short within a hash. A file holds it encrypted.
type aliasTable map[string]string

// encrypt pads each value, so that the table's size says nothing of the lengths of hashes.
func (t aliasTable) encrypt(key *Key) []byte {
	const padTo = 16
	if len(t) == 0 {
		return nil
	}
	var entries [][]byte
	for _, alias := range slices.Sorted(maps.Keys(t)) {
		padding := strings.Repeat(" ", -len(t[alias])&(padTo-1))
		entries = append(entries, fmt.Appendf(nil, "%s:%s%s", jsonOf(alias), jsonOf(t[alias]), padding))
	}
	return key.encrypt(fmt.Appendf(nil, "{%s}", bytes.Join(entries, []byte(","))))
}

// decrypt adds the entries of an encrypted table, and reports whether the key fits it.
func (t aliasTable) decrypt(encrypted []byte, key *Key) bool {
	plain, ok := key.decrypt(encrypted)
	return ok && json.Unmarshal(plain, &t) == nil
}

// resolveAliases gives the objects their real values, and the order that their real names had.
func (f *file) resolveAliases(table aliasTable, shared *shared) {
	words := replacer{}
	for alias, value := range table {
		words.add(alias, value)
	}
	// Replicas are detached from their models while aliases are replaced, so that no two goroutines write to the same memory.
	all, models, nothing := slices.Clone(f.objects), sets.New[*v1.Pod](), &modelStatus{}
	for _, r := range f.replicas {
		models.Insert(r.model, &r.status.Pod)
		replica{r.pod, &nothing.Pod, nothing}.share()
	}
	for model := range models {
		all = append(all, model)
	}
	parallel.Map(slices.Values(all), func(obj runtime.Object) struct{} {
		words.replaceIn(obj)
		shared.share(obj)
		return struct{}{}
	})
	for _, r := range f.replicas {
		r.share()
	}
	sortAsListed(f.objects, metav1.Object.GetName)
}

// sortAsListed puts objects in the order in which an API server would list them, had they these names.
func sortAsListed(objects []runtime.Object, nameOf func(metav1.Object) string) {
	type item struct {
		object runtime.Object
		kind   int
		path   string
	}
	items := make([]item, len(objects))
	for i, obj := range objects {
		m := obj.(metav1.Object)
		items[i] = item{obj, slices.Index(kube.Kinds, kube.KindOf(m)), m.GetNamespace() + "/" + nameOf(m)}
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Or(a.kind-b.kind, strings.Compare(a.path, b.path)) })
	for i := range items {
		objects[i] = items[i].object
	}
}
