// Tells a Rust server's own code from its dependencies' generic code, which is compiled along with it.
//
// With `rmcp`, that code is nine tenths of what a call runs. The symbol table names each function's
// crate, and `compile.sh` defines a symbol for each crate of the workspace. Without such symbols, as
// in C, everything that was instrumented is the server's own.

// `STANDARD_COMPARISON` is the part of the standard library whose job is to compare and to search.
enum Owner { OWN, STANDARD_LIBRARY, STANDARD_COMPARISON, DEPENDENCY };
enum { GRAIN = 4, MOST_CRATES = 256 };

static const char OWN_CRATE[] = "wallfacer_own_";

// The owner of every `GRAIN` bytes of the executable.
static uint8_t *owners;
static size_t owners_length;

// Where this thread last was in the server's own code, while that call may still be in progress.
static __thread uint32_t own_site;
static __thread const void *own_frame;

static enum Owner owner_of(uint32_t site) {
  return site / GRAIN < owners_length ? owners[site / GRAIN] : OWN;
}

// Follows the thread into a block, and tells whether that is the server's own.
static int enter(uint32_t site, const void *frame) {
  enum Owner owner = owner_of(site);
  if (owner == OWN) own_site = site, own_frame = frame;
  // Higher on the stack, so the server's function has returned.
  else if (owner == DEPENDENCY && frame > own_frame) own_site = 0;
  return owner == OWN;
}

// A name for a comparison that the server makes or has the standard library make, or else 0.
static uint32_t on_behalf(uint32_t site, int is_of_texts) {
  enum Owner owner = owner_of(site);
  if (owner == OWN) return site;
  int is_wanted = owner == STANDARD_COMPARISON || (owner == STANDARD_LIBRARY && is_of_texts);
  return is_wanted && own_site ? site * 31 + own_site : 0;
}

static const char *past_disambiguator(const char *name) {
  return *name == 's' && strchr(name, '_') ? strchr(name, '_') + 1 : name;
}

static int is_crate(const char *name, size_t length, const char *crate) {
  return __real_strncmp(name, crate, length) == 0 && crate[length] == 0;
}

// In Rust's v0 mangling, the first crate in a name is the one that defines the function.
static enum Owner owner_named(const char *name, const char **crates, size_t count) {
  // Compiled elsewhere, so it only ever shows as the caller of `memcmp`.
  if (name[0] != '_' || name[1] != 'R') return STANDARD_LIBRARY;
  for (name += 2; *name != 'C'; name++) {
    if (*name == 'N' && name[1]) name++;
    else if (*name == 'M' || *name == 'X') name = past_disambiguator(name + 1) - 1;
    else if (*name != 'I') return STANDARD_LIBRARY;
  }
  char *crate;
  size_t length = strtoul(past_disambiguator(name + 1), &crate, 10);
  crate += *crate == '_';
  for (size_t index = 0; index < count; index++)
    if (is_crate(crate, length, crates[index])) return OWN;
  int is_standard = is_crate(crate, length, "core") || is_crate(crate, length, "alloc") ||
                    is_crate(crate, length, "std") || is_crate(crate, length, "hashbrown");
  if (!is_standard) return DEPENDENCY;
  static const char *const COMPARING[] = {"3cmp",  "7pattern",   "6memchr",  "11RangeBounds",
                                          "s_with", "_boundary", "strip_"};
  for (size_t index = 0; index < sizeof COMPARING / sizeof *COMPARING; index++)
    if (__real_strstr(crate, COMPARING[index])) return STANDARD_COMPARISON;
  return STANDARD_LIBRARY;
}

static void read_symbols(const Elf64_Sym *symbols, size_t length, const char *names, uint64_t base) {
  const char *crates[MOST_CRATES];
  size_t count = 0, end = 0;
  for (const Elf64_Sym *symbol = symbols; symbol < symbols + length; symbol++) {
    const char *name = names + symbol->st_name;
    if (count < MOST_CRATES && __real_strncmp(name, OWN_CRATE, strlen(OWN_CRATE)) == 0)
      crates[count++] = name + strlen(OWN_CRATE);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value + symbol->st_size > end)
      end = symbol->st_value + symbol->st_size;
  }
  if (count == 0 || !(owners = calloc((end - base) / GRAIN + 1, 1))) return;
  for (const Elf64_Sym *symbol = symbols; symbol < symbols + length; symbol++)
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size)
      memset(owners + (symbol->st_value - base) / GRAIN,
             owner_named(names + symbol->st_name, crates, count), (symbol->st_size + GRAIN - 1) / GRAIN);
  owners_length = (end - base) / GRAIN + 1;
}

static void read_owners(void) {
  struct stat status;
  int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (file < 0 || fstat(file, &status) != 0) return;
  char *image = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (image == MAP_FAILED) return;
  const Elf64_Ehdr *header = &__ehdr_start;
  // In a shared library, this is some other file.
  if (header->e_ident[EI_CLASS] == ELFCLASS64 && !__real_memcmp(image, (const char *)header, sizeof *header)) {
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++)
      if (table->sh_type == SHT_SYMTAB)
        read_symbols((const Elf64_Sym *)(image + table->sh_offset), table->sh_size / sizeof(Elf64_Sym),
                     image + sections[table->sh_link].sh_offset,
                     header->e_type == ET_EXEC ? (uintptr_t)header : 0);
  }
  munmap(image, status.st_size);
}
