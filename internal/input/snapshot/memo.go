package snapshot

import "sync"

// A memo remembers what texts decode to. It is safe for concurrent use.
type memo[T any] struct {
	lock   sync.RWMutex
	values map[string]T
	size   int // of the texts together
}

// maxMemoSize is the size at which a memo starts again. A cluster lists replicas together, so little is lost.
const maxMemoSize = 16 << 20

func (m *memo[T]) get(text []byte, decode func([]byte) (T, error)) (T, error) {
	m.lock.RLock()
	value, known := m.values[string(text)]
	m.lock.RUnlock()
	if known {
		return value, nil
	}
	value, err := decode(text)
	if err != nil {
		return value, err
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.values == nil || m.size > maxMemoSize {
		m.values, m.size = map[string]T{}, 0
	}
	m.values[string(text)], m.size = value, m.size+len(text)
	return value, nil
}
