/* Device, pinned, registered and managed memory. */
#include "driver.h"

static void show_range(const char *what, Address pointer, Address origin) {
  Address base;
  size_t size;
  printf("range of %s: ", what);
  if (TRY(cuMemGetAddressRange(&base, &size, pointer)))
    printf("  base %+lld, size %zu\n", (long long)(base - origin), size);
}
#define RANGE(pointer, origin) show_range(#pointer, (Address)(pointer), (Address)(origin))

static void show_bytes(Address address) {
  unsigned char bytes[16];
  MUST(cuMemcpyDtoH(bytes, address, sizeof bytes));
  printf(" ");
  for (size_t i = 0; i < sizeof bytes; i++) printf(" %02x", bytes[i]);
  puts("");
}

void section_allocation(void) {
  Address device = 1, base;
  size_t size, available, total;
  char pageable[16];
  start();
  TRY(cuMemAlloc(&device, 0));
  TRY(cuMemAlloc(NULL, 16));
  TRY(cuMemAlloc(&device, 1ull << 46));
  TRY(cuMemAlloc(&device, SIZE_MAX));
  TRY(cuMemAlloc(&device, 100));
  SHOW(device % 256);
  TRY(cuMemGetInfo(&available, &total));
  SHOW(available < total);
  RANGE(device, device);
  RANGE(device + 99, device);
  RANGE(device + 100, device);
  RANGE(NULL, 0);
  RANGE(pageable, pageable);
  TRY(cuMemGetAddressRange(NULL, &size, device));
  TRY(cuMemGetAddressRange(&base, NULL, device));
  TRY(cuMemFree(0));
  TRY(cuMemFree(device + 8));
  TRY(cuMemFree((Address)pageable));
  TRY(cuMemFreeHost((void *)device));
  TRY(cuMemFree(device));
  TRY(cuMemFree(device));
  RANGE(device, device);
  TRY(cuCtxSynchronize());
}

void section_copies(void) {
  Address a, b, freed;
  unsigned char host[256], back[256];
  for (int i = 0; i < 256; i++) host[i] = i;
  start();
  MUST(cuMemAlloc(&a, 100));
  MUST(cuMemAlloc(&b, 200));
  MUST(cuMemAlloc(&freed, 100));
  MUST(cuMemFree(freed));
  TRY(cuMemcpyHtoD(a, host, 100));
  TRY(cuMemcpyHtoD(a + 3, host + 64, 5));
  show_bytes(a);
  TRY(cuMemcpyDtoD(b, a + 1, 99));
  show_bytes(b);
  TRY(cuMemcpy(b, (Address)(host + 32), 4));
  TRY(cuMemcpy(b + 4, a, 4));
  TRY(cuMemcpyAsync(b + 8, (Address)(host + 48), 4, NULL));
  show_bytes(b);
  TRY(cuMemcpy((Address)back, b, 4));
  SHOW(back[3]);
  TRY(cuMemcpy((Address)back, (Address)host, 4));
  SHOW(back[3]);
  TRY(cuMemcpyDtoD(a, a, 16));

  puts("no bytes:");
  TRY(cuMemcpyHtoD(a, host, 0));
  TRY(cuMemcpyHtoD(0, NULL, 0));
  TRY(cuMemcpyDtoH(NULL, 0, 0));
  TRY(cuMemcpyDtoD(0, freed, 0));
  TRY(cuMemcpyHtoDAsync(0, NULL, 0, NULL));

  puts("past the end:");
  TRY(cuMemcpyHtoD(a, host, 101));
  TRY(cuMemcpyHtoD(a + 99, host, 2));
  TRY(cuMemcpyHtoD(a + 100, host, 1));
  TRY(cuMemcpyDtoH(back, a, 101));
  TRY(cuMemcpyDtoD(a, b, 101));
  TRY(cuMemcpyDtoD(b, a, 101));
  TRY(cuMemcpy(a, b, 101));
  TRY(cuMemcpyHtoDAsync(a, host, 101, NULL));
  TRY(cuMemcpyDtoHAsync(back, a, 101, NULL));
  TRY(cuMemcpyDtoDAsync(b, a, 101, NULL));
  show_bytes(a);

  puts("bad pointers:");
  TRY(cuMemcpyHtoD(0, host, 4));
  TRY(cuMemcpyHtoD(a, NULL, 4));
  TRY(cuMemcpyDtoH(back, 0, 4));
  TRY(cuMemcpyDtoH(NULL, a, 4));
  TRY(cuMemcpy(a, 0, 4));
  TRY(cuMemcpyHtoD(freed, host, 4));
  TRY(cuMemcpyDtoH(back, freed, 4));
  TRY(cuMemcpyDtoD(a, freed, 4));
  TRY(cuMemcpyHtoD((Address)back, host, 4));
  TRY(cuMemcpyDtoH(back, (Address)host, 4));
  TRY(cuMemcpyDtoD(a, (Address)host, 4));
  TRY(cuCtxSynchronize());
}

void section_memsets(void) {
  Address a;
  char pageable[16];
  start();
  MUST(cuMemAlloc(&a, 16));
  TRY(cuMemsetD8(a, 0x11, 16));
  TRY(cuMemsetD16(a + 2, 0x2233, 2));
  TRY(cuMemsetD32(a + 8, 0x44556677, 1));
  TRY(cuMemsetD8Async(a + 13, 0x88, 2, NULL));
  show_bytes(a);
  TRY(cuMemsetD16(a + 1, 0, 1));
  TRY(cuMemsetD32(a + 2, 0, 1));
  TRY(cuMemsetD8(a, 0, 17));
  TRY(cuMemsetD32(a, 0, 5));
  TRY(cuMemsetD8(a, 0, 0));
  TRY(cuMemsetD8(0, 0, 0));
  TRY(cuMemsetD8(0, 0, 1));
  TRY(cuMemsetD8((Address)pageable, 0, 1));
  show_bytes(a);
}

void section_pinned(void) {
  void *host = &host, *other;
  Address device, alias;
  char pageable[256] = {0};
  start();
  MUST(cuMemAlloc(&device, 256));
  TRY(cuMemAllocHost(&host, 0));
  SHOW(host == NULL);
  TRY(cuMemHostAlloc(&host, 0, 0));
  TRY(cuMemAllocHost(NULL, 16));
  TRY(cuMemHostAlloc(&other, 16, 0x100));
  TRY(cuMemHostAlloc(&other, 16, PORTABLE | DEVICE_MAP));
  TRY(cuMemAllocHost(&host, 100));
  SHOW((Address)host % 256);
  TRY(cuMemHostGetDevicePointer(&alias, host + 8, 0));
  SHOW(alias - (Address)host);
  TRY(cuMemHostGetDevicePointer(&alias, host, 1));
  TRY(cuMemHostGetDevicePointer(&alias, pageable, 0));
  TRY(cuMemHostGetDevicePointer(&alias, (void *)device, 0));
  RANGE(host + 8, host);
  TRY(launch(store_seven(), NULL, (Address)host));
  TRY(cuCtxSynchronize());
  SHOW(*(int *)host);
  TRY(cuMemsetD32((Address)host, 9, 1));
  SHOW(*(int *)host);
  TRY(cuMemcpyHtoD((Address)host, pageable, 4));
  TRY(cuMemcpyDtoD(device, (Address)host, 4));
  TRY(cuMemcpyHtoD(device, host, 101));
  TRY(cuMemcpyDtoH(host, device, 101));
  TRY(cuMemHostRegister(host, 16, 0));
  TRY(cuMemHostUnregister(host));
  TRY(cuMemFree((Address)other));
  TRY(cuMemFreeHost(NULL));
  TRY(cuMemFreeHost(pageable));
  TRY(cuMemFreeHost(host + 8));
  TRY(cuMemFreeHost(host));
  TRY(cuMemFreeHost(host));
}

void section_registered(void) {
  char *host = aligned_alloc(4096, 4 * 4096);
  Address alias;
  start();
  TRY(cuMemHostRegister(NULL, 4096, 0));
  TRY(cuMemHostRegister(host, 0, 0));
  TRY(cuMemHostRegister(host, 4096, 0x100));
  TRY(cuMemHostUnregister(host));
  TRY(cuMemHostRegister(host, 8192, DEVICE_MAP));
  TRY(cuMemHostRegister(host, 8192, DEVICE_MAP));
  TRY(cuMemHostRegister(host + 4096, 8192, 0));
  TRY(cuMemHostRegister(host + 8192 + 4, 100, 0));
  TRY(cuMemHostRegister(host + 8192 + 200, 100, 0));
  TRY(cuMemHostGetDevicePointer(&alias, host + 16, 0));
  SHOW(alias - (Address)host);
  RANGE(alias, host);
  TRY(launch(store_seven(), NULL, alias));
  TRY(cuCtxSynchronize());
  SHOW(*(int *)(host + 16));
  TRY(cuMemFreeHost(host));
  TRY(cuMemHostUnregister(host + 16));
  TRY(cuMemHostUnregister(host));
  TRY(cuMemHostUnregister(host));
  TRY(cuMemHostGetDevicePointer(&alias, host, 0));
}

void section_managed(void) {
  Address managed = 1;
  start();
  TRY(cuMemAllocManaged(&managed, 0, ATTACH_GLOBAL));
  TRY(cuMemAllocManaged(&managed, 16, 0));
  TRY(cuMemAllocManaged(&managed, 16, ATTACH_GLOBAL | ATTACH_HOST));
  TRY(cuMemAllocManaged(&managed, 16, ATTACH_HOST));
  TRY(cuMemAllocManaged(&managed, 100, ATTACH_GLOBAL));
  int *host = (int *)managed;
  host[1] = 3;
  TRY(launch(store_seven(), NULL, managed));
  TRY(cuCtxSynchronize());
  SHOW(host[0]);
  SHOW(word_at(managed + 4));
  RANGE(managed + 8, managed);
  TRY(cuMemFreeHost(host));
  TRY(cuMemFree(managed + 8));
  TRY(cuMemFree(managed));
}

static void show_attributes(const char *what, Address pointer, Context context) {
  Context owner;
  Address address;
  size_t size;
  unsigned number = 0;
  printf("%s:\n", what);
  if (TRY(cuPointerGetAttribute(&owner, POINTER_CONTEXT, pointer))) SHOW(owner == context);
  if (TRY(cuPointerGetAttribute(&number, POINTER_TYPE, pointer))) SHOW(number);
  if (TRY(cuPointerGetAttribute(&address, POINTER_DEVICE, pointer))) SHOW(address - pointer);
  if (TRY(cuPointerGetAttribute(&address, POINTER_HOST, pointer))) SHOW(address - pointer);
  if (TRY(cuPointerGetAttribute(&number, POINTER_IS_MANAGED, pointer))) SHOW(number);
  if (TRY(cuPointerGetAttribute(&number, POINTER_ORDINAL, pointer))) SHOW(number);
  if (TRY(cuPointerGetAttribute(&address, POINTER_RANGE_START, pointer))) SHOW(address - pointer);
  if (TRY(cuPointerGetAttribute(&size, POINTER_RANGE_SIZE, pointer))) SHOW(size);
}

void section_pointer_attributes(void) {
  Context context = start();
  Address device, managed, value;
  void *pinned, *registered = aligned_alloc(4096, 4096);
  MUST(cuMemAlloc(&device, 100));
  MUST(cuMemAllocManaged(&managed, 100, ATTACH_GLOBAL));
  MUST(cuMemAllocHost(&pinned, 100));
  MUST(cuMemHostRegister(registered, 4096, 0));
  show_attributes("device", device + 8, context);
  show_attributes("managed", managed + 8, context);
  show_attributes("pinned", (Address)pinned + 8, context);
  show_attributes("registered", (Address)registered + 8, context);
  show_attributes("pageable", (Address)&value, context);
  TRY(cuPointerGetAttribute(&value, POINTER_TYPE, 0));
  TRY(cuPointerGetAttribute(&value, 999, device));
  TRY(cuPointerGetAttribute(NULL, POINTER_TYPE, device));
}
