KERNEL transpose(GLOBAL float *out, GLOBAL const float *in, int n) {
  SHARED float tile[16][17];
  tile[LOCAL_Y][LOCAL_X] = in[GLOBAL_Y * n + GLOBAL_X];
  BARRIER();
  out[(BLOCK_X * 16 + LOCAL_Y) * n + BLOCK_Y * 16 + LOCAL_X] = tile[LOCAL_X][LOCAL_Y];
}
