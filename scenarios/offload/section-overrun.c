// Each mapped variable has its own allocation, so an overrun does not land in its neighbour.
//@ flags: -fopenacc
//@ options: --runtime builtin
int first[64], second[64];

int main(int argc, char **argv) {
#pragma acc parallel loop copy(first[0 : 32], second)
  for (int i = 0; i < 32 + argc; i++)
    first[i] = 7; //~ out-of-bounds: at offset 128 of a device allocation of 128 bytes
}
