/* Rounds of a 32-bit multiply and rotate, and a 64-bit finish. */
KERNEL hash(GLOBAL uint *out, GLOBAL const uint *in, int rounds) {
  uint word = in[GLOBAL_X], state = GLOBAL_X;
  for (int round = 0; round < rounds; round++) {
    state ^= (word + round) * 0xcc9e2d51u;
    state = (state << 13 | state >> 19) * 5 + 0xe6546b64u;
  }
  ulong wide = ((ulong)state << 32 | word) * 0xff51afd7ed558ccdul;
  out[GLOBAL_X] = (uint)(wide ^ wide >> 33);
}
