/* Modules, the linker and launches. */
#include "driver.h"

static const char symbols[] = PTX_HEADER
    ".visible .global .align 4 .u32 shown[3] = {1, 2, 3};\n"
    ".global .align 4 .u32 hidden = 4;\n"
    ".const .align 4 .u32 constant[2] = {5, 6};\n"
    ".shared .align 4 .u32 tile[16];\n"
    ".visible .func helper() { ret; }\n"
    ".entry plain(.param .u64 p) { .reg .u64 a; .reg .u32 v, w;\n"
    "  ld.param.u64 a, [p]; ld.const.u32 v, [constant]; ld.global.u32 w, [hidden];\n"
    "  add.u32 v, v, w; st.volatile.shared.u32 [tile], v; st.u32 [a], v; ret; }\n";
static const char caller[] = PTX_HEADER
    ".extern .func (.param .u32 r) answer();\n"
    ".visible .entry k(.param .u64 p) { .reg .u64 a; .reg .u32 v; .param .u32 r;\n"
    "  call (r), answer, (); ld.param.u32 v, [r]; ld.param.u64 a, [p]; st.u32 [a], v; ret; }\n";
static const char callee[] = PTX_HEADER
    ".visible .func (.param .u32 r) answer() { st.param.u32 [r], 42; ret; }\n";
static const char weak_callee[] = PTX_HEADER
    ".weak .func (.param .u32 r) answer() { st.param.u32 [r], 1; ret; }\n";
static const char bad_syntax[] = PTX_HEADER ".entry k() { ret ret ( }\n";
static const char bad_opcode[] = PTX_HEADER ".entry k() { frobnicate; }\n";
static const char future_version[] =
    ".version 99.0\n.target sm_52\n.address_size 64\n.entry k() { ret; }\n";

/* Goes on towards running a bad module's kernel for as long as the driver lets it. */
static void load_bad(const char *image) {
  Module module;
  Function function;
  start();
  if (TRY(cuModuleLoadData(&module, image)) && TRY(cuModuleGetFunction(&function, module, "k"))) {
    MUST(launch(function, NULL, 0));
    TRY(cuCtxSynchronize());
  }
}

void section_not_a_module(void) { load_bad("this is not a module"); }
void section_bad_syntax(void) { load_bad(bad_syntax); }
void section_bad_opcode(void) { load_bad(bad_opcode); }
void section_future_version(void) { load_bad(future_version); }
void section_unresolved_at_load(void) { load_bad(caller); }

void section_modules(void) {
  Module module, twin, bad;
  Function function, again;
  Address address, base, other;
  size_t size;
  int number;
  start();
  TRY(cuModuleLoadData(&bad, NULL));
  TRY(cuModuleLoadData(NULL, symbols));
  TRY(cuModuleLoad(&bad, "no-such-file.ptx"));
  TRY(cuModuleLoadData(&module, symbols));
  TRY(cuModuleGetFunction(&function, module, "plain"));
  TRY(cuModuleGetFunction(&again, module, "plain"));
  SHOW(function == again);
  TRY(cuModuleGetFunction(&again, module, "missing"));
  TRY(cuModuleGetFunction(&again, module, "shown"));
  TRY(cuModuleGetFunction(&again, module, NULL));
  TRY(cuModuleGetFunction(&again, NULL, "plain"));
  if (TRY(cuFuncGetAttribute(&number, MAX_THREADS, function))) SHOW(number);
  if (TRY(cuFuncGetAttribute(&number, SHARED_BYTES, function))) SHOW(number);
  if (TRY(cuFuncGetAttribute(&number, MAX_DYNAMIC_SHARED, function))) SHOW(number);
  TRY(cuFuncGetAttribute(&number, 999, function));
  TRY(cuFuncGetAttribute(&number, MAX_THREADS, NULL));

  TRY(cuModuleGetGlobal(&address, &size, module, "missing"));
  TRY(cuModuleGetGlobal(&address, &size, module, "plain"));
  TRY(cuModuleGetGlobal(&address, &size, module, "tile"));
  TRY(cuModuleGetGlobal(NULL, &size, module, "shown"));
  TRY(cuModuleGetGlobal(NULL, NULL, module, "shown"));
  if (TRY(cuModuleGetGlobal(&address, NULL, module, "hidden"))) SHOW(word_at(address));
  TRY(cuModuleGetGlobal(&address, &size, module, "constant"));
  SHOW(size);
  TRY(cuMemcpyHtoD(address, &(int){100}, 4));
  TRY(cuModuleGetGlobal(&address, &size, module, "shown"));
  SHOW(size);
  TRY(launch(function, NULL, address));
  SHOW(word_at(address));
  TRY(cuMemGetAddressRange(&base, &size, address + 4));
  SHOW(base - address);
  SHOW(size);
  TRY(cuMemFree(address));

  TRY(cuModuleLoadData(&twin, symbols));
  TRY(cuModuleGetGlobal(&other, &size, twin, "shown"));
  SHOW(word_at(other));
  TRY(cuModuleUnload(NULL));
  TRY(cuModuleUnload(module));
  TRY(cuMemcpyDtoH(&number, address, 4));
}

static void link_and_run(const char *what, const char **inputs) {
  Link link;
  Module module;
  Function function;
  Address result;
  void *image;
  size_t size;
  char log[256] = "";
  int options[] = {ERROR_LOG, ERROR_LOG_SIZE};
  void *values[] = {log, (void *)sizeof log};
  printf("%s:\n", what);
  MUST(cuLinkCreate(2, options, values, &link));
  int added = 1;
  for (; *inputs; inputs++)
    added &= TRY(cuLinkAddData(link, INPUT_PTX, *inputs, strlen(*inputs) + 1, NULL, 0, NULL, NULL));
  if (added && TRY(cuLinkComplete(link, &image, &size))) {
    MUST(cuModuleLoadData(&module, image));
    if (TRY(cuModuleGetFunction(&function, module, "k"))) {
      MUST(cuMemAlloc(&result, 4));
      MUST(launch(function, NULL, result));
      SHOW(word_at(result));
    }
  }
  SHOW(log[0] != 0);
  MUST(cuLinkDestroy(link));
}
#define LINK(...) link_and_run(#__VA_ARGS__, (const char *[]){__VA_ARGS__, NULL})

void section_linking(void) {
  Link link;
  start();
  LINK(caller, callee);
  LINK(caller, weak_callee);
  LINK(caller, weak_callee, callee);
  LINK(callee);
  TRY(cuLinkCreate(0, NULL, NULL, NULL));
  TRY(cuLinkCreate(0, NULL, NULL, &link));
  TRY(cuLinkAddData(link, INPUT_PTX, NULL, 0, "empty", 0, NULL, NULL));
  TRY(cuLinkAddData(link, 99, callee, sizeof callee, "callee", 0, NULL, NULL));
  TRY(cuLinkDestroy(link));
  TRY(cuLinkDestroy(NULL));
}

void section_unresolved_at_link(void) {
  start();
  LINK(caller);
}

void section_defined_twice(void) {
  start();
  LINK(caller, callee, callee);
}

#define SHAPE(function, ...) cuLaunchKernel(function, __VA_ARGS__, NULL, NULL, NULL)

void section_launch_shapes(void) {
  start();
  Function any = kernel(PTX_HEADER ".entry k() { ret; }", "k");
  Function at_most_64 = kernel(PTX_HEADER ".entry k() .maxntid 64, 1, 1 { ret; }", "k");
  Function exactly_8_by_4 = kernel(PTX_HEADER ".entry k() .reqntid 8, 4, 1 { ret; }", "k");
  int number;
  TRY(SHAPE(NULL, 1, 1, 1, 1, 1, 1, 0));
  TRY(SHAPE(any, 0, 1, 1, 1, 1, 1, 0));
  TRY(SHAPE(any, 1, 1, 0, 1, 1, 1, 0));
  TRY(SHAPE(any, 1, 1, 1, 0, 1, 1, 0));
  TRY(SHAPE(any, 1, 1, 1, 1024, 1, 1, 0));
  TRY(SHAPE(any, 1, 1, 1, 1025, 1, 1, 0));
  TRY(SHAPE(any, 1, 1, 1, 1, 1024, 1, 0));
  TRY(SHAPE(any, 1, 1, 1, 1, 1, 64, 0));
  TRY(SHAPE(any, 1, 1, 1, 1, 1, 65, 0));
  TRY(SHAPE(any, 1, 1, 1, 32, 33, 1, 0));
  TRY(SHAPE(any, 1, 1, 1, 65536, 65536, 1, 0));
  TRY(SHAPE(any, 1, 65535, 1, 1, 1, 1, 0));
  TRY(SHAPE(any, 1, 65536, 1, 1, 1, 1, 0));
  TRY(SHAPE(any, 1, 1, 65536, 1, 1, 1, 0));
  TRY(SHAPE(any, 0x80000000, 1, 1, 1, 1, 1, 0));
  TRY(SHAPE(any, 1, 1, 1, 1, 1, 1, 49152));
  TRY(SHAPE(any, 1, 1, 1, 1, 1, 1, 49153));
  TRY(cuFuncSetAttribute(any, MAX_DYNAMIC_SHARED, 65536));
  TRY(SHAPE(any, 1, 1, 1, 1, 1, 1, 65536));
  TRY(cuFuncSetAttribute(any, MAX_DYNAMIC_SHARED, 1 << 20));
  TRY(cuFuncSetAttribute(any, MAX_THREADS, 32));
  if (TRY(cuFuncGetAttribute(&number, MAX_THREADS, at_most_64))) SHOW(number);
  TRY(SHAPE(at_most_64, 1, 1, 1, 8, 8, 1, 0));
  TRY(SHAPE(at_most_64, 1, 1, 1, 65, 1, 1, 0));
  TRY(SHAPE(exactly_8_by_4, 1, 1, 1, 8, 4, 1, 0));
  TRY(SHAPE(exactly_8_by_4, 1, 1, 1, 32, 1, 1, 0));
  TRY(SHAPE(exactly_8_by_4, 1, 1, 1, 4, 4, 1, 0));
  TRY(cuCtxSynchronize());
}

#define PASS(parameters, extra) cuLaunchKernel(sum, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, extra)

void section_launch_parameters(void) {
  start();
  Function sum = kernel(PTX_HEADER
      ".entry k(.param .u8 x, .param .u64 p, .param .u16 y, .param .u32 z) {\n"
      "  .reg .u64 a; .reg .u32 v, w; ld.param.u64 a, [p]; ld.param.u8 v, [x];\n"
      "  ld.param.u16 w, [y]; add.u32 v, v, w; ld.param.u32 w, [z]; add.u32 v, v, w;\n"
      "  st.u32 [a], v; ret; }", "k");
  struct { uint8_t x; Address p; uint16_t y; uint32_t z; char spare[8192]; } packed = {1, 0, 20, 300, ""};
  MUST(cuMemAlloc(&packed.p, 4));
  size_t size = 24;
  void *parameters[] = {&packed.x, &packed.p, &packed.y, &packed.z};
  void *extra[] = {EXTRA_BUFFER, &packed, EXTRA_SIZE, &size, NULL};
  void *size_first[] = {EXTRA_SIZE, &size, EXTRA_BUFFER, &packed, NULL};
  void *no_size[] = {EXTRA_BUFFER, &packed, NULL};
  void *unknown_key[] = {(void *)77, &packed, NULL};
  TRY(PASS(parameters, NULL));
  packed.z = 4000;
  SHOW(word_at(packed.p));
  TRY(PASS(NULL, extra));
  SHOW(word_at(packed.p));
  TRY(PASS(NULL, size_first));
  TRY(PASS(NULL, NULL));
  TRY(PASS(parameters, extra));
  TRY(PASS(NULL, unknown_key));
  const size_t sizes[] = {20, 25, 32, 8192};
  for (int i = 0; i < 4; i++) {
    SHOW(size = sizes[i]);
    TRY(PASS(NULL, extra));
  }
  TRY(cuCtxSynchronize());
  TRY(PASS(NULL, no_size));
}
