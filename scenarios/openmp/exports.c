// Every function of the system's libgomp is there under its version. The exceptions are the lock
// routines of OpenMP 2.5, which only programs linked by GCC 4.3 or earlier ask for.
//@ flags: -fopenmp -D_GNU_SOURCE
//@ options: --runtime builtin
#include <assert.h>
#include <dlfcn.h>
#include <elf.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

static _Alignas(8) char file[4 << 20];

static Elf64_Shdr *section(unsigned type) {
  Elf64_Shdr *header = (void *)(file + ((Elf64_Ehdr *)file)->e_shoff);
  while (header->sh_type != type) header++;
  return header;
}

int main(void) {
  assert(omp_get_level() == 0);
  FILE *system = fopen("/usr/lib/x86_64-linux-gnu/libgomp.so.1", "rb");
  assert(system && fread(file, 1, sizeof file, system) && feof(system));
  Elf64_Sym *symbols = (void *)(file + section(SHT_DYNSYM)->sh_offset);
  Elf64_Half *indices = (void *)(file + section(SHT_GNU_versym)->sh_offset);
  char *names = file + section(SHT_STRTAB)->sh_offset;
  int found = 0, missing = 0;
  for (size_t i = 0; i < section(SHT_DYNSYM)->sh_size / sizeof *symbols; i++) {
    if (ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || !symbols[i].st_shndx) continue;
    Elf64_Verdef *node = (void *)(file + section(SHT_GNU_verdef)->sh_offset);
    while (node->vd_ndx != (indices[i] & 0x7fff)) node = (void *)((char *)node + node->vd_next);
    char *version = names + ((Elf64_Verdaux *)((char *)node + node->vd_aux))->vda_name;
    char *name = names + symbols[i].st_name;
    if (dlvsym(RTLD_DEFAULT, name, version))
      found++;
    else if (strcmp(version, "OMP_1.0") || !strstr(name, "_lock"))
      missing += fprintf(stderr, "%s@%s is missing\n", name, version);
  }
  assert(found > 400 && !missing);
}
