// A trap is no finding. The driver tells the runtime, which ends the program.
//@ flags: -fopenacc
//@ stderr: libgomp: cuStreamSynchronize error
int main(int argc, char **argv) {
#pragma acc serial
  if (argc == 1)
    __builtin_trap(); //~ trap
}
