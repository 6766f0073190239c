// The loop runs one past its section. A construct's variables usually lie side by side, which hides
// that, so some schedules give each an allocation of its own.
//@ flags: -fopenacc
//@ options: --runtime builtin
//@ flaky: writes 4 bytes at offset 128 of a device allocation of 128 bytes
int first[64], second[64];

#ifdef FIXED
int count = 32;
#else
int count = 33;
#endif

int main(void) {
#pragma acc parallel loop copy(first[0 : 32], second)
  for (int i = 0; i < count; i++)
    first[i] = 7;
}
