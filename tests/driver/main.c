/* Prints what the CUDA driver answers to ordinary and erroneous calls. With no argument it
   lists its sections; with one it runs that section. */
#include "driver.h"
#include <dlfcn.h>

#define DEFINE(name, suffix, ...) int (*name)(__VA_ARGS__);
DRIVER_API(DEFINE)

static void *find(void *driver, const char *symbol) {
  void *address = driver ? dlsym(driver, symbol) : NULL;
  if (!address) {
    printf("cannot find %s: %s\n", symbol, dlerror());
    exit(2);
  }
  return address;
}

const char *error_name(int result) {
  const char *name;
  return cuGetErrorName(result, &name) ? "an unknown code" : name;
}

int report(const char *call, int result) {
  printf("%s -> %s\n", call, error_name(result));
  return result == 0;
}

void require(const char *call, int result) {
  if (result) {
    report(call, result);
    exit(2);
  }
}

Context start(void) {
  Context context;
  MUST(cuInit(0));
  MUST(cuCtxCreate(&context, 0, 0));
  return context;
}

Function kernel(const char *ptx, const char *name) {
  Module module;
  Function function;
  MUST(cuModuleLoadData(&module, ptx));
  MUST(cuModuleGetFunction(&function, module, name));
  return function;
}

int launch(Function function, Stream stream, Address argument) {
  void *parameters[] = {&argument};
  return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

unsigned word_at(Address address) {
  unsigned word;
  MUST(cuMemcpyDtoH(&word, address, 4));
  return word;
}

Function store_seven(void) {
  return kernel(PTX_HEADER ".entry k(.param .u64 p) { .reg .u64 a;\n"
                           "ld.param.u64 a, [p]; st.u32 [a], 7; ret; }", "k");
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc < 2) {
#define LIST(name) puts(#name);
    SECTIONS(LIST)
    return 0;
  }
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
#define RESOLVE(name, suffix, ...) name = find(driver, #name suffix);
  DRIVER_API(RESOLVE)
#define RUN(name) \
  if (!strcmp(argv[1], #name)) { \
    section_##name(); \
    puts("end"); \
    return 0; \
  }
  SECTIONS(RUN)
  fprintf(stderr, "no section is named %s\n", argv[1]);
  return 2;
}
