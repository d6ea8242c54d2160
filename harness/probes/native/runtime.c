// The probe for compiled servers: SanitizerCoverage's callbacks, and wrappers of libc's comparisons.
//
// `wallfacer instrument` links it in. Outside wallfacer it counts into memory that nobody reads.
// Threads share its tables without locks: a race loses a count or a report, nothing more.

#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EDGES = 1 << 16, ROUND = EDGES, KIND, MAP_LENGTH };
enum { MOST_REPORTS_OF_A_SITE = 32, MOST_OTHERS = 64, LONGEST_OPERAND = 128 };

// The linker's `--wrap` gives libc's own functions these names.
int __real_memcmp(const char *, const char *, size_t), __real_bcmp(const char *, const char *, size_t);
int __real_strncmp(const char *, const char *, size_t);
int __real_strncasecmp(const char *, const char *, size_t);
int __real_strcmp(const char *, const char *), __real_strcasecmp(const char *, const char *);
char *__real_strstr(const char *, const char *);

// Each executable and shared library has a runtime of its own.
#pragma GCC visibility push(hidden)
extern const Elf64_Ehdr __ehdr_start;

// The caller's offset in its file, which is the same in every process.
#define SITE ((uint32_t)((const char *)__builtin_return_address(0) - (const char *)&__ehdr_start))

static volatile uint8_t unread[MAP_LENGTH];
static volatile uint8_t *map = unread;
static int journal = -1;

#include "ownership.h"

static int open_in(const char *directory, const char *name, int flags) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  return open(path, flags | O_CLOEXEC);
}

// A process that the server started is part of the server only if it shares its stdout.
static int claim_process(void) {
  struct stat status;
  char output[48];
  if (fstat(STDOUT_FILENO, &status) != 0) return 0;
  snprintf(output, sizeof output, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
  return setenv("WALLFACER_PROBE_OUTPUT", output, 0) == 0 &&
         __real_strcmp(getenv("WALLFACER_PROBE_OUTPUT"), output) == 0;
}

__attribute__((constructor)) static void attach(void) {
  const char *directory = getenv("WALLFACER_PROBE");
  if (!directory || !claim_process()) return;
  int file = open_in(directory, "map", O_RDWR);
  void *shared = mmap(NULL, MAP_LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED) return;
  journal = open_in(directory, "journal", O_WRONLY | O_APPEND);
  read_owners();
  map = shared;
  map[KIND] = 'c';
}

static uint16_t slot_of(uint32_t site) { return (site * 2654435761u) >> 16; }

void __sanitizer_cov_trace_pc(void) {
  if (!enter(SITE, __builtin_frame_address(0))) return;
  volatile uint8_t *counter = &map[slot_of(SITE)];
  uint8_t count = *counter;
  *counter = count + (count < UINT8_MAX);
}

// Compared values

// Also tells apart the callers of a shared function.
static int may_report(uint32_t *place, int is_of_texts) {
  static uint8_t round, reports[EDGES];
  uint32_t site = *place = on_behalf(*place, is_of_texts);
  if (!site) return 0;
  if (round != map[ROUND]) {
    round = map[ROUND];
    memset(reports, 0, sizeof reports);
  }
  if (reports[slot_of(site)] >= MOST_REPORTS_OF_A_SITE) return 0;
  reports[slot_of(site)]++;
  return 1;
}

static void report(uint32_t site, const char *relation, const char *subject, const char *others) {
  char line[2048];
  int saved = errno;
  int length = snprintf(line, sizeof line, "{\"compared\":[%" PRIu32 ",\"%s\",%s,[%s]]}\n", site,
                        relation, subject, others);
  if (length < (int)sizeof line && write(journal, line, length) < 0) errno = saved;
}

static int is_address(int64_t word) { return word >> 44 >= 5 && word >> 44 <= 7; }

static void report_words(uint32_t site, int64_t subject, const int64_t *others, size_t count) {
  char first[24], rest[MOST_OTHERS * 24] = "";
  if (!may_report(&site, 0)) return;
  snprintf(first, sizeof first, "%" PRId64, subject);
  for (size_t index = 0, end = 0; index < count; index++)
    end += snprintf(rest + end, sizeof rest - end, "%s%" PRId64, index ? "," : "", others[index]);
  report(site, "machine", first, rest);
}

// Equal values teach nothing, and a loop over bytes must get to the one that differs.
static void words(uint32_t site, int64_t subject, int64_t other) {
  if (map[ROUND] && subject != other && !is_address(subject) && !is_address(other))
    report_words(site, subject, &other, 1);
}

// A constant comes first. Narrow words are taken for characters, wide ones for signed numbers.
#define WORD_CALLBACKS(bytes, Word)                                                 \
  void __sanitizer_cov_trace_cmp##bytes(Word a, Word b) { words(SITE, a, b); }      \
  void __sanitizer_cov_trace_const_cmp##bytes(Word a, Word b) { words(SITE, b, a); }
WORD_CALLBACKS(1, uint8_t)
WORD_CALLBACKS(2, uint16_t)
WORD_CALLBACKS(4, int32_t)
WORD_CALLBACKS(8, int64_t)

// `cases` holds their number, their width in bits, and then the values.
void __sanitizer_cov_trace_switch(int64_t value, const int64_t *cases) {
  if (map[ROUND]) report_words(SITE, value, cases + 2, cases[0] < MOST_OTHERS ? cases[0] : MOST_OTHERS);
}

static void reals(uint32_t site, double a, double b) {
  char first[32], second[32];
  if (!map[ROUND] || !isfinite(a) || !isfinite(b) || !may_report(&site, 0)) return;
  snprintf(first, sizeof first, "%.17g", a);
  snprintf(second, sizeof second, "%.17g", b);
  report(site, "order", first, second);
}

void __sanitizer_cov_trace_cmpf(float a, float b) { reals(SITE, a, b); }
void __sanitizer_cov_trace_cmpd(double a, double b) { reals(SITE, a, b); }

// Writes the bytes before the first NUL, and at most `length`, as a JSON string.
static const char *quote(char *quoted, const char *text, size_t length) {
  char *end = quoted;
  *end++ = '"';
  for (size_t index = 0; index < length && index < LONGEST_OPERAND && text[index]; index++) {
    unsigned char byte = text[index];
    if (byte < ' ' || byte == '"' || byte == '\\') end += sprintf(end, "\\u%04x", byte);
    else *end++ = byte;
  }
  strcpy(end, "\"");
  return quoted;
}

static void texts(uint32_t site, const char *relation, const char *a, const char *b, size_t length) {
  char first[6 * LONGEST_OPERAND + 3], second[sizeof first];
  if (!map[ROUND] || !may_report(&site, 1)) return;
  report(site, relation, quote(first, a, length), quote(second, b, length));
}

// The real function goes first, so that a sanitizer sees a bad pointer before we do.
#define WRAP_BOUNDED(name)                                         \
  int __wrap_##name(const char *a, const char *b, size_t length) { \
    int order = __real_##name(a, b, length);                       \
    if (order) texts(SITE, "equal", a, b, length);                 \
    return order;                                                  \
  }
WRAP_BOUNDED(memcmp)
WRAP_BOUNDED(bcmp)
WRAP_BOUNDED(strncmp)
WRAP_BOUNDED(strncasecmp)

#define WRAP_TERMINATED(name)                        \
  int __wrap_##name(const char *a, const char *b) {  \
    int order = __real_##name(a, b);                 \
    if (order) texts(SITE, "equal", a, b, SIZE_MAX); \
    return order;                                    \
  }
WRAP_TERMINATED(strcmp)
WRAP_TERMINATED(strcasecmp)

char *__wrap_strstr(const char *text, const char *part) {
  char *found = __real_strstr(text, part);
  if (!found) texts(SITE, "contains", text, part, SIZE_MAX);
  return found;
}
