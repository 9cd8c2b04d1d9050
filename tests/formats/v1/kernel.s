.su.version 1
.su.target {"version":1,"name":"a4e","mesh":{"rows":2,"cols":2},"memories":{"asram":{"bytes":1048576,"alignment":2048},"wsram":{"bytes":2097152,"alignment":2048},"rsram":{"bytes":1536000,"alignment":64},"dram":{"bytes":4294967296,"alignment":1024}},"block":32,"routes":[{"kind":"copy","from":"dram","to":"rsram","unit":"odma0","latency":100,"bytes_per_cycle":1024},{"kind":"copy","from":"dram","to":"wsram","unit":"odma0","latency":100,"bytes_per_cycle":1024},{"kind":"copy","from":"rsram","to":"dram","unit":"odma0","latency":100,"bytes_per_cycle":1024},{"kind":"copy","from":"rsram","to":"wsram","unit":"odma0","latency":100,"bytes_per_cycle":1024},{"kind":"copy","from":"rsram","to":"asram","unit":"odma1","latency":100,"bytes_per_cycle":1024},{"kind":"copy","from":"rsram","to":"rsram","unit":"odma1","latency":100,"bytes_per_cycle":1024},{"kind":"transpose","from":"rsram","to":"rsram","unit":"odma1","latency":10,"bytes_per_cycle":512},{"kind":"row_multicast","from":"rsram","to":"asram","unit":"hlink","latency":100,"bytes_per_cycle":1024},{"kind":"row_multicast","from":"rsram","to":"rsram","unit":"hlink","latency":100,"bytes_per_cycle":1024},{"kind":"column_multicast","from":"dram","to":"wsram","unit":"vlink","latency":100,"bytes_per_cycle":2048},{"kind":"column_multicast","from":"dram","to":"rsram","unit":"vlink","latency":100,"bytes_per_cycle":2048},{"kind":"column_multicast","from":"rsram","to":"wsram","unit":"vlink","latency":100,"bytes_per_cycle":2048},{"kind":"column_multicast","from":"rsram","to":"rsram","unit":"vlink","latency":100,"bytes_per_cycle":2048}],"engines":{"odma0":"odma0","odma1":"odma1","hlink":"odma1","vlink":"odma0","tc":"tc","vector":"vector"},"queue_depth":16,"tensor_core":{"latency":98,"m":16,"n":32,"k":32,"min_steps":4},"vector":{"latency":10,"granule":128,"throughput":250,"registers":32,"weights":{"first_load":5,"further_load":1,"store":5,"exp":3,"exp2":3,"ln":3,"recip":3,"rsqrt":3,"div":3,"reduce_sum":3,"reduce_min_max":1,"other":1}},"scalar_cycles":1,"barrier_cycles":40,"registers_per_line":8,"shared_links":false}
.su.kernel stored
.su.tensor in A bf16[m, 64] shard(0, 1) at launch
.su.tensor in Rows i32[4] at 0
.su.tensor out C f32[m, 32] shard(0, _) at launch
.su.param f32 s
.su.param size m
.su.sram asram 6144
.su.sram wsram 2048
.su.sram rsram 36992
# tile Rows.loaded rsram 16384 4 line 3
# tile w rsram 16384 2048 line 4
# tile t rsram 18432 2048 line 5
# tile t.staged wsram 0 2048 line 8
# tile a.staged rsram 32768 4096 line 7
# tile a asram 0 6144 line 7
# tile c rsram 16384 8192 line 8
# tile c.slots rsram 0 16384 line 9
# tile c rsram 24576 8192 line 8
# tile top rsram 36864 128 line 10
# tile top rsram 36864 128 line 10
# tile top rsram 36864 128 line 10
# tile top rsram 32768 128 line 10
# tile top rsram 32768 128 line 10
# tile top rsram 16384 128 line 10
.file 1 "kernel.tile"
.text
  .loc 1 3 12
  su.copy i32[], dram(0)[], rsram(16384)[]
  li a0, 16384
  .loc 1 4 8
  su.param a1, A
  su.coreid a2
  srai a3, a2, 1
  su.param a4, m
  andi a5, a4, 1
  slt a5, a3, a5
  srai a4, a4, 1
  add a4, a5, a4
  .loc 1 3 12
  su.sync odma0  # the copy at line 3 writes %Rows.loaded, and the load at line 3 reads it
  lw a0, 0(a0)
  .loc 1 4 8
  slli a5, a0, 6
  add a5, a5, a1
  sub a6, zero, a0
  sub a0, a4, a0
  su.copy bf16[32, 32], dram(a5)[64, 2], rsram(16384)[64, 2], window[a6:a0, :], pad bf16(0)
  .loc 1 5 8
  su.sync odma0  # the copy at line 4 writes %w, and the transpose at line 5 reads it
  su.transpose bf16[32, 32], rsram(16384)[64, 2], rsram(18432)[64, 2]
  .loc 1 8 10
  su.sync odma1  # the transpose at line 5 writes %t, and the copy at line 8 reads it
  su.copy bf16[32, 32], rsram(18432)[64, 2], wsram(0).nz(1, 0, 0)[r, c]
  .loc 1 7 10
  addi a0, a4, 31
  srai a0, a0, 5
  su.sync odma0  # finishes the copy at line 8, which writes %t.staged
  bge zero, a0, .L0
  su.copy bf16[32, 32], dram(a1)[64, 2], rsram(32768)[64, 2], window[0:a4, :], pad bf16(0)
.L0:
  li a5, 1
  su.sync odma0  # finishes the copy at line 7, which writes %a.staged
  bge zero, a0, .L1
  su.copy bf16[32, 32], rsram(32768)[64, 2], asram(0).zz(1, 0, 0)[r, c]
.L1:
  bge a5, a0, .L2
  addi a6, a4, -32
  su.copy bf16[32, 32], dram(a1+2048)[64, 2], rsram(34816)[64, 2], window[0:a6, :], pad bf16(0)
.L2:
  li a6, 2
  su.sync odma0, odma1  # finishes the copy at line 7, which writes %a.staged
  bge a5, a0, .L3
  su.copy bf16[32, 32], rsram(34816)[64, 2], asram(2048).zz(1, 0, 0)[r, c]
.L3:
  bge a6, a0, .L4
  addi a7, a4, -64
  su.copy bf16[32, 32], dram(a1+4096)[64, 2], rsram(32768)[64, 2], window[0:a7, :], pad bf16(0)
.L4:
  .loc 1 8 10
  bge zero, a0, .L5
  su.mma bf16 [32, 32, 32], asram(0).zz(1), wsram(0).nz(1), rsram(16384).zz(1), 1
.L5:
  .loc 1 7 10
  li a7, 3
  su.sync odma0, odma1  # finishes the copy at line 7, which writes %a.staged
  bge a6, a0, .L6
  su.copy bf16[32, 32], rsram(32768)[64, 2], asram(4096).zz(1, 0, 0)[r, c]
.L6:
  bge a7, a0, .L7
  addi a6, a4, -96
  su.copy bf16[32, 32], dram(a1+6144)[64, 2], rsram(34816)[64, 2], window[0:a6, :], pad bf16(0)
.L7:
  .loc 1 9 5
  andi a2, a2, 1
  slli a2, a2, 12
  .loc 1 8 10
  su.sync tc  # finishes the mma at line 8, which writes %c
  bge a5, a0, .L8
  su.mma bf16 [32, 32, 32], asram(2048).zz(1), wsram(0).nz(1), rsram(20480).zz(1), 1
.L8:
  .loc 1 9 5
  bge zero, a0, .L9
  su.mcast row, 3, f32[32, 32], rsram(16384).zz(1, 0, 0)[r, c], rsram(a2)[128, 4]
.L9:
  .loc 1 7 10
  li a5, 4
  .loc 1 6 3
  li a6, 5
  mv t0, a0
  bge t0, a6, .L38
  mv t0, a6
.L38:
  li t1, 5
  .loc 1 8 10
  slli a3, a3, 1
  sll a3, a7, a3
  li t2, 0
  li t3, 4096
  .loc 1 9 5
  li t4, 4096
  li t5, 8192
  add t6, a2, t5
  slli s0, a2, 1
  add s0, s0, t5
  li s1, 0
  .loc 1 11 5
  su.param s2, s
  .loc 1 13 5
  su.param s3, C
  li s4, 20480
  add s4, s3, s4
  mv s5, a4
  .loc 1 7 10
  li s6, 0
  li s7, 2048
  li s8, 10240
  add s8, a1, s8
  li s9, 2048
  su.sync odma0, odma1  # finishes the copy at line 7, which writes %a.staged
  bge a7, a0, .L10
  su.copy bf16[32, 32], rsram(34816)[64, 2], asram(0).zz(1, 0, 0)[r, c]
.L10:
  bge a5, a0, .L11
  addi a5, a4, -128
  su.copy bf16[32, 32], dram(a1+8192)[64, 2], rsram(32768)[64, 2], window[0:a5, :], pad bf16(0)
.L11:
  .loc 1 6 3
  bge a6, a0, .L13
.L12:
  .loc 1 8 10
  rem a1, t1, a7
  slli a1, a1, 11
  su.sync hlink, tc  # the mcast at line 9 reads %c, and the mma at line 8 writes it
  su.barrier a3  # finishes the mcast at line 9, which writes %c.slots
  su.mma bf16 [32, 32, 32], asram(a1).zz(1), wsram(0).nz(1), rsram(t2+16384).zz(1), 1
  .loc 1 9 5
  su.mcast row, 3, f32[32, 32], rsram(t4+16384).zz(1, 0, 0)[r, c], rsram(t6)[128, 4]
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(s1)[128, 4]
    su.v.load v1, f32, rsram(s1+4096)[128, 4]
    su.v.add v0, v0, v1
    su.v.store v0, f32, rsram(t2+24576)[128, 4]
    su.v.reduce max, 1, clear, v0, f32, rsram(36864)[4, 0]
  su.vend
  .loc 1 11 5
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t2+24576)[128, 4]
    su.v.load v1, f32, rsram(36864)[4, 0]
    su.v.sub v0, v0, v1
    su.v.mul v0, v0, f32(s2.f32)
    su.v.store v0, f32, rsram(t2+24576)[128, 4]
  su.vend
  .loc 1 7 10
  addi a1, t1, 2
  rem a1, a1, a7
  slli a1, a1, 11
  addi a5, s5, -160
  .loc 1 13 5
  su.sync odma0, odma1, vector  # the mul at line 12 writes %c, and the copy at line 13 reads it
  su.copy f32[32, 32], rsram(t2+24576)[128, 4], dram(s4-20480)[128, 4], window[0:s5, :]
  .loc 1 7 10
  su.copy bf16[32, 32], rsram(s6+32768)[64, 2], asram(a1).zz(1, 0, 0)[r, c]
  su.copy bf16[32, 32], dram(s8)[64, 2], rsram(s9+32768)[64, 2], window[0:a5, :], pad bf16(0)
  .loc 1 6 3
  sub t2, t3, t2
  sub t4, t3, t4
  sub t6, s0, t6
  sub s1, t5, s1
  add s4, s4, t3
  addi s5, s5, -32
  sub s6, s7, s6
  add s8, s8, s7
  sub s9, s7, s9
  addi t1, t1, 1
  blt t1, t0, .L12
.L13:
  .loc 1 8 10
  addi a1, t0, -3
  addi a5, t0, 1
  andi a6, a5, 1
  slli t1, a6, 12
  .loc 1 9 5
  addi t2, t0, -4
  andi t3, t0, 1
  slli t4, t3, 12
  slli t3, t3, 13
  add t5, a2, t3
  addi t6, t0, -5
  slli s0, a6, 13
  .loc 1 8 10
  su.sync hlink, tc  # finishes the mcast at line 9, which writes %c.slots
  su.barrier a3  # finishes the mcast at line 9, which writes %c.slots
  bge a1, a0, .L16
  rem s1, t0, a7
  slli s1, s1, 11
  su.sync odma1  # the copy at line 7 writes %a, and the mma at line 8 reads it
  su.mma bf16 [32, 32, 32], asram(s1).zz(1), wsram(0).nz(1), rsram(t1+16384).zz(1), 1
.L16:
  .loc 1 9 5
  bge t2, a0, .L17
  su.mcast row, 3, f32[32, 32], rsram(t4+16384).zz(1, 0, 0)[r, c], rsram(t5)[128, 4]
.L17:
  bge t6, a0, .L18
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(s0)[128, 4]
    su.v.load v1, f32, rsram(s0+4096)[128, 4]
    su.v.add v0, v0, v1
    su.v.store v0, f32, rsram(t1+24576)[128, 4]
    su.v.reduce max, 1, clear, v0, f32, rsram(36864)[4, 0]
  su.vend
  .loc 1 11 5
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t1+24576)[128, 4]
    su.v.load v1, f32, rsram(36864)[4, 0]
    su.v.sub v0, v0, v1
    su.v.mul v0, v0, f32(s2.f32)
    su.v.store v0, f32, rsram(t1+24576)[128, 4]
  su.vend
.L18:
  .loc 1 13 5
  slli s1, t0, 12
  add s1, s1, s3
  slli s3, t0, 5
  sub a4, a4, s3
  .loc 1 7 10
  addi s3, t0, -1
  addi s4, t0, 2
  rem s4, s4, a7
  slli s4, s4, 11
  .loc 1 13 5
  su.sync odma0, odma1, vector  # finishes the copy at line 7, which writes %a.staged
  bge t6, a0, .L19
  addi t6, a4, 160
  su.copy f32[32, 32], rsram(t1+24576)[128, 4], dram(s1-20480)[128, 4], window[0:t6, :]
.L19:
  .loc 1 7 10
  bge s3, a0, .L20
  slli a6, a6, 11
  su.copy bf16[32, 32], rsram(a6+32768)[64, 2], asram(s4).zz(1, 0, 0)[r, c]
.L20:
  .loc 1 8 10
  addi a6, t0, -2
  .loc 1 9 5
  add a2, a2, s0
  .loc 1 8 10
  su.sync hlink, tc  # finishes the mcast at line 9, which writes %c.slots
  su.barrier a3  # finishes the mcast at line 9, which writes %c.slots
  bge a6, a0, .L22
  rem a5, a5, a7
  slli a5, a5, 11
  su.mma bf16 [32, 32, 32], asram(a5).zz(1), wsram(0).nz(1), rsram(t4+16384).zz(1), 1
.L22:
  .loc 1 9 5
  bge a1, a0, .L23
  su.mcast row, 3, f32[32, 32], rsram(t1+16384).zz(1, 0, 0)[r, c], rsram(a2)[128, 4]
.L23:
  bge t2, a0, .L24
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t3)[128, 4]
    su.v.load v1, f32, rsram(t3+4096)[128, 4]
    su.v.add v0, v0, v1
    su.v.store v0, f32, rsram(t4+24576)[128, 4]
    su.v.reduce max, 1, clear, v0, f32, rsram(36864)[4, 0]
  su.vend
  .loc 1 11 5
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t4+24576)[128, 4]
    su.v.load v1, f32, rsram(36864)[4, 0]
    su.v.sub v0, v0, v1
    su.v.mul v0, v0, f32(s2.f32)
    su.v.store v0, f32, rsram(t4+24576)[128, 4]
  su.vend
.L24:
  .loc 1 13 5
  su.sync odma0, odma1, vector  # finishes the copy at line 7, which writes %a
  bge t2, a0, .L25
  addi a5, a4, 128
  su.copy f32[32, 32], rsram(t4+24576)[128, 4], dram(s1-16384)[128, 4], window[0:a5, :]
.L25:
  .loc 1 8 10
  su.sync hlink, tc  # finishes the mcast at line 9, which writes %c.slots
  su.barrier a3  # finishes the mcast at line 9, which writes %c.slots
  bge s3, a0, .L27
  su.mma bf16 [32, 32, 32], asram(s4).zz(1), wsram(0).nz(1), rsram(t1+16384).zz(1), 1
.L27:
  .loc 1 9 5
  bge a6, a0, .L28
  su.mcast row, 3, f32[32, 32], rsram(t4+16384).zz(1, 0, 0)[r, c], rsram(t5)[128, 4]
.L28:
  bge a1, a0, .L29
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(s0)[128, 4]
    su.v.load v1, f32, rsram(s0+4096)[128, 4]
    su.v.add v0, v0, v1
    su.v.store v0, f32, rsram(t1+24576)[128, 4]
    su.v.reduce max, 1, clear, v0, f32, rsram(32768)[4, 0]
  su.vend
  .loc 1 11 5
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t1+24576)[128, 4]
    su.v.load v1, f32, rsram(32768)[4, 0]
    su.v.sub v0, v0, v1
    su.v.mul v0, v0, f32(s2.f32)
    su.v.store v0, f32, rsram(t1+24576)[128, 4]
  su.vend
.L29:
  .loc 1 13 5
  su.sync odma0, vector  # finishes the copy at line 13, which writes %C
  bge a1, a0, .L30
  addi a1, a4, 96
  su.copy f32[32, 32], rsram(t1+24576)[128, 4], dram(s1-12288)[128, 4], window[0:a1, :]
.L30:
  .loc 1 9 5
  su.sync hlink, tc  # finishes the mcast at line 9, which writes %c.slots
  su.barrier a3  # finishes the mcast at line 9, which writes %c.slots
  bge s3, a0, .L32
  su.mcast row, 3, f32[32, 32], rsram(t1+16384).zz(1, 0, 0)[r, c], rsram(a2)[128, 4]
.L32:
  bge a6, a0, .L33
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t3)[128, 4]
    su.v.load v1, f32, rsram(t3+4096)[128, 4]
    su.v.add v0, v0, v1
    su.v.store v0, f32, rsram(t4+24576)[128, 4]
    su.v.reduce max, 1, clear, v0, f32, rsram(32768)[4, 0]
  su.vend
  .loc 1 11 5
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t4+24576)[128, 4]
    su.v.load v1, f32, rsram(32768)[4, 0]
    su.v.sub v0, v0, v1
    su.v.mul v0, v0, f32(s2.f32)
    su.v.store v0, f32, rsram(t4+24576)[128, 4]
  su.vend
.L33:
  .loc 1 13 5
  su.sync odma0, vector  # finishes the copy at line 13, which writes %C
  bge a6, a0, .L34
  addi a1, a4, 64
  su.copy f32[32, 32], rsram(t4+24576)[128, 4], dram(s1-8192)[128, 4], window[0:a1, :]
.L34:
  .loc 1 9 5
  su.sync hlink  # finishes the mcast at line 9, which writes %c.slots
  su.barrier a3  # finishes the mcast at line 9, which writes %c.slots
  bge s3, a0, .L36
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(s0)[128, 4]
    su.v.load v1, f32, rsram(s0+4096)[128, 4]
    su.v.add v0, v0, v1
    su.v.store v0, f32, rsram(t1+24576)[128, 4]
    su.v.reduce max, 1, clear, v0, f32, rsram(16384)[4, 0]
  su.vend
  .loc 1 11 5
  su.vloop [32, 32]
    su.v.load v0, f32, rsram(t1+24576)[128, 4]
    su.v.load v1, f32, rsram(16384)[4, 0]
    su.v.sub v0, v0, v1
    su.v.mul v0, v0, f32(s2.f32)
    su.v.store v0, f32, rsram(t1+24576)[128, 4]
  su.vend
.L36:
  .loc 1 13 5
  su.sync odma0, vector  # finishes the copy at line 13, which writes %C
  bge s3, a0, .L37
  addi a0, a4, 32
  su.copy f32[32, 32], rsram(t1+24576)[128, 4], dram(s1-4096)[128, 4], window[0:a0, :]
.L37:
  su.sync odma0  # finishes the copy at line 13, which writes %C
  su.exit
