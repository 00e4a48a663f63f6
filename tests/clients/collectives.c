#include <mpi.h>
#include <stdlib.h>

#include "tests/clients/checks.h"

static void Broadcast(World world) {
  for (int i = 0; i < kSizeCount; ++i) {
    const int root = i % world.size;
    unsigned char* data = NewPattern(kSizes[i], world.rank);
    MPI_Bcast(data, kSizes[i], MPI_BYTE, root, MPI_COMM_WORLD);
    EXPECT_EQ(Mismatches(data, kSizes[i], root), 0);
    free(data);
  }
}

static void Reduce(World world) {
  enum { kCount = 30000 };
  static int values[kCount];
  for (int i = 0; i < kCount; ++i) values[i] = world.rank + i;
  MPI_Allreduce(MPI_IN_PLACE, values, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < kCount; ++i) {
    EXPECT_EQ(values[i], world.size * (world.size - 1) / 2 + world.size * i);
  }

  int result = -1;
  MPI_Scan(&world.rank, &result, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(result, world.rank * (world.rank + 1) / 2);

  MPI_Request request;
  MPI_Iallreduce(&world.rank, &result, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD,
                 &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(result, world.size - 1);
}

static void Exchange(World world, int count) {
  const int total = count * world.size;
  int* out = calloc(total, sizeof(int));
  int* in = calloc(total, sizeof(int));
  for (int i = 0; i < total; ++i) out[i] = world.rank * total + i;

  MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < total; ++i) {
    EXPECT_EQ(in[i], i / count * total + world.rank * count + i % count);
  }
  MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < total; ++i) {
    EXPECT_EQ(in[i], i / count * total + i % count);
  }
  MPI_Scatter(out, count, MPI_INT, in, count, MPI_INT, 1, MPI_COMM_WORLD);
  for (int i = 0; i < count; ++i) {
    EXPECT_EQ(in[i], total + world.rank * count + i);
  }
  free(in);
  free(out);
}

static void Split(World world) {
  MPI_Comm half;
  int first;
  MPI_Comm_split(MPI_COMM_WORLD, world.rank % 2, world.rank, &half);
  MPI_Allreduce(&world.rank, &first, 1, MPI_INT, MPI_MIN, half);
  EXPECT_EQ(first, world.rank % 2);
  MPI_Comm_free(&half);
}

void CheckCollectives(World world) {
  Broadcast(world);
  Reduce(world);
  Exchange(world, 1);
  Exchange(world, 100000 / world.size);
  Split(world);
}
