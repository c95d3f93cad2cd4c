// Two loops of dependent multiply-adds, whose times compare a device's FP64 with its integers.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void fp64_rate(global uint *sink, uint rounds) {
  double4 x = (double4)(1, 2, 3, 4) / (8 + get_global_id(0));
  for (uint i = 0; i < rounds; ++i) x = fma(x, x, -0.75);
  if (x.x + x.y + x.z + x.w > 8) *sink = 1;
}

kernel void integer_rate(global uint *sink, uint rounds) {
  uint4 x = (uint4)(1, 2, 3, 4) + (uint)get_global_id(0);
  for (uint i = 0; i < rounds; ++i) x = x * x + rounds;
  if (x.x + x.y + x.z + x.w == 1) *sink = 1;
}
