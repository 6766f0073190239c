// A field of a packed record is read through a plain pointer, which only the host forgives.
//@ flags: -fopenacc
int main(int argc, char **argv) {
  _Alignas(8) char record[16] = {0};
  int offset = argc, field;
#pragma acc serial copyin(record) copyout(field)
  field = *(int *)(record + offset); //~ misaligned: must be a multiple of 4
  return field;
}
