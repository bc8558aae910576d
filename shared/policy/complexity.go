package policy

import (
	"fmt"
	"sync/atomic"
)

// The complexity of each thing that Parse handles. One unit is about 2 µs of CPU, or 200 bytes of peak memory.
const (
	complexityPerFile       = 40
	complexityPerToolkit    = 40
	complexityPerTool       = 40
	complexityPerSubschema  = 10
	complexityPerPattern    = 100
	complexityPerInherited  = 10
	complexityPerRule       = 60
	complexityPerRuleByte   = 2
	complexityPerDiagnostic = 10
	// bytesPerComplexity applies to text that is only copied, hashed or compressed.
	bytesPerComplexity = 32
)

var errTooComplex = fmt.Errorf("the policy's complexity is over the limit of %d units: "+
	"remove the tools that no class uses, or shorten inputs and rules", MaxComplexity)

// complexityMeter adds up the work of checking a policy. Each step is charged before it runs, so
// a policy over MaxComplexity is refused before it has used more time or memory than one within it.
// A nil meter has no limit.
type complexityMeter struct{ total atomic.Int64 }

// charge adds units, and reports whether the total is still within MaxComplexity.
func (m *complexityMeter) charge(units int) bool {
	return m == nil || m.total.Add(int64(units)) <= MaxComplexity
}

func (m *complexityMeter) isExceeded() bool { return !m.charge(0) }

// measureFile returns the complexity of reading a file. The YAML library builds a whole document before
// its nodes can be counted, so this counts the most that the file's punctuation could start, inside strings too.
func measureFile(data []byte) int {
	nodeCount := 0
	for _, character := range data {
		switch character {
		case ',', ':', '{', '?':
			nodeCount += 2
		case '[', '-':
			nodeCount++
		}
	}
	return complexityPerFile + len(data)/bytesPerComplexity + nodeCount
}

// measureTool returns the complexity of a tool apart from its schema and rules, with what it inherits from toolkit.
func measureTool(toolkit *Toolkit) int {
	inheritedCount := len(toolkit.Fixed) + len(toolkit.ExposeHeaders) + len(toolkit.Keep)
	return complexityPerTool + inheritedCount*complexityPerInherited + len(toolkit.Headers) + (len(toolkit.Name)+len(toolkit.URL))/bytesPerComplexity
}
