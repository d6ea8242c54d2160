// The probe for Go servers. `wallfacer instrument` adds it to the build as a package of the server's module.
//
// With `-d=libfuzzer`, the compiler counts edges in one section of the binary, and calls a hook at each
// comparison. This package lays wallfacer's map over that section and defines the hooks, so it needs no C.
// It is compiled at the module's own language version, so it keeps to Go 1.17.
package wallfacerprobe

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

const (
	edges              = 1 << 16
	roundOffset        = edges
	kindOffset         = edges + 1
	mostReportsOfASite = 32
	longestOperand     = 256
)

// The linker moves these two to the ends of the counters, which are the last section of the data.
//
//go:linkname firstCounter runtime.__start___sancov_cntrs
var firstCounter byte

//go:linkname endOfCounters runtime.__stop___sancov_cntrs
var endOfCounters byte

// Only whole pages can be mapped. The linker sorts the section before the counters by size, so this is all
// that shares their first page. It is never touched, and takes no memory.
var padding [64 << 20]byte

// Nil outside wallfacer.
var shared []byte
var journal *os.File

func init() {
	directory := os.Getenv("WALLFACER_PROBE")
	if directory == "" || !claimProcess() {
		return
	}
	file, err := os.OpenFile(directory+"/map", os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	control, err := syscall.Mmap(int(file.Fd()), 0, kindOffset+1, readAndWrite, syscall.MAP_SHARED)
	if err == nil && shareCounters(file) {
		journal, _ = os.OpenFile(directory+"/journal", os.O_WRONLY|os.O_APPEND, 0)
		shared = control
		shared[kindOffset] = 'c'
	}
}

// A process that the server started is part of the server only if it shares its stdout.
func claimProcess() bool {
	var status syscall.Stat_t
	if syscall.Fstat(syscall.Stdout, &status) != nil {
		return false
	}
	output := fmt.Sprintf("%d:%d", status.Dev, status.Ino)
	if claimed, exists := os.LookupEnv("WALLFACER_PROBE_OUTPUT"); exists {
		return claimed == output
	}
	return os.Setenv("WALLFACER_PROBE_OUTPUT", output) == nil
}

const readAndWrite = syscall.PROT_READ | syscall.PROT_WRITE

// A server with more edges than the map has counters gets the map several times over.
func shareCounters(file *os.File) bool {
	const alignment = 64
	start, end := uintptr(unsafe.Pointer(&firstCounter)), uintptr(unsafe.Pointer(&endOfCounters))
	if start-uintptr(unsafe.Pointer(&padding[len(padding)-1])) > alignment {
		return false // Something else lies there, which wallfacer would overwrite.
	}
	for address := start &^ uintptr(os.Getpagesize()-1); address < end; address += edges {
		length := end - address
		if length > edges {
			length = edges
		}
		const flags = syscall.MAP_SHARED | syscall.MAP_FIXED
		_, _, failure := syscall.Syscall6(syscall.SYS_MMAP, address, length, readAndWrite, flags, file.Fd(), 0)
		if failure != 0 {
			return false
		}
	}
	return true
}

// Compared values

var reports struct {
	sync.Mutex
	round  byte
	ofSite [edges]byte
}

func isRecording() bool { return shared != nil && shared[roundOffset] != 0 }

func mayReport(site uint) bool {
	reports.Lock()
	defer reports.Unlock()
	if round := shared[roundOffset]; reports.round != round {
		reports.round, reports.ofSite = round, [edges]byte{}
	}
	if reports.ofSite[site%edges] == mostReportsOfASite {
		return false
	}
	reports.ofSite[site%edges]++
	return true
}

func report(site uint, relation string, subject, other interface{}) {
	comparison := []interface{}{uint32(site), relation, subject, []interface{}{other}}
	if line, err := json.Marshal(map[string]interface{}{"compared": comparison}); err == nil {
		journal.Write(append(line, '\n')) // A full disk only costs feedback.
	}
}

// Equal values teach nothing, and a loop over bytes must get to the one that differs.
func words(site uint, subject, other int64) {
	if isRecording() && subject != other && mayReport(site) {
		report(site, "machine", subject, other)
	}
}

// A copy, because the compiler takes it that a hook keeps no pointer.
func operand(text string) string {
	if len(text) > longestOperand {
		text = text[:longestOperand]
	}
	return string(append([]byte(nil), text...))
}

//go:linkname compareTexts runtime.libfuzzerHookStrCmp
func compareTexts(subject, other string, site uint) {
	if isRecording() && subject != other && mayReport(site) {
		report(site, "equal", operand(subject), operand(other))
	}
}

//go:linkname compareFolded runtime.libfuzzerHookEqualFold
func compareFolded(subject, other string, site uint) { compareTexts(subject, other, site) }

// Narrow words are taken for characters, wide ones for signed numbers.

//go:linkname compare1 runtime.libfuzzerTraceCmp1
func compare1(a, b uint8, site uint) { words(site, int64(a), int64(b)) }

//go:linkname compare2 runtime.libfuzzerTraceCmp2
func compare2(a, b uint16, site uint) { words(site, int64(a), int64(b)) }

//go:linkname compare4 runtime.libfuzzerTraceCmp4
func compare4(a, b uint32, site uint) { words(site, int64(int32(a)), int64(int32(b))) }

//go:linkname compare8 runtime.libfuzzerTraceCmp8
func compare8(a, b uint64, site uint) { words(site, int64(a), int64(b)) }

//go:linkname compareWithConstant1 runtime.libfuzzerTraceConstCmp1
func compareWithConstant1(constant, a uint8, site uint) { compare1(a, constant, site) }

//go:linkname compareWithConstant2 runtime.libfuzzerTraceConstCmp2
func compareWithConstant2(constant, a uint16, site uint) { compare2(a, constant, site) }

//go:linkname compareWithConstant4 runtime.libfuzzerTraceConstCmp4
func compareWithConstant4(constant, a uint32, site uint) { compare4(a, constant, site) }

//go:linkname compareWithConstant8 runtime.libfuzzerTraceConstCmp8
func compareWithConstant8(constant, a uint64, site uint) { compare8(a, constant, site) }
