#include <mpi.h>
#include <stdlib.h>

#include "tests/clients/checks.h"

enum Probe { kProbe, kIprobe, kMprobe, kImprobe, kProbeCount };

// Receives the next message, of a size that only the probe tells.
static void ProbeAndReceive(World world, enum Probe probe, int index) {
  MPI_Status status;
  MPI_Message message = MPI_MESSAGE_NULL;
  int found = probe == kProbe || probe == kMprobe;
  if (probe == kProbe) {
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  } else if (probe == kMprobe) {
    MPI_Mprobe(world.left, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
  }
  while (!found && probe == kIprobe) {
    MPI_Iprobe(world.left, index, MPI_COMM_WORLD, &found, &status);
  }
  while (!found) {
    MPI_Improbe(MPI_ANY_SOURCE, index, MPI_COMM_WORLD, &found, &message,
                &status);
  }
  int bytes;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  EXPECT_EQ(status.MPI_SOURCE, world.left);
  EXPECT_EQ(status.MPI_TAG, index);
  EXPECT_EQ(bytes, kSizes[index]);

  unsigned char* in = NewPattern(bytes, -1);
  if (message == MPI_MESSAGE_NULL) {
    MPI_Recv(in, bytes, MPI_BYTE, world.left, index, MPI_COMM_WORLD, &status);
  } else {
    MPI_Mrecv(in, bytes, MPI_BYTE, &message, &status);
  }
  EXPECT_EQ(Mismatches(in, bytes, world.left), 0);
  free(in);
}

void CheckProbes(World world) {
  unsigned char* out = NewPattern(kSizes[kSizeCount - 1], world.rank);
  for (enum Probe probe = kProbe; probe < kProbeCount; ++probe) {
    for (int i = 0; i < kSizeCount; ++i) {
      MPI_Request request;
      MPI_Isend(out, kSizes[i], MPI_BYTE, world.right, i, MPI_COMM_WORLD,
                &request);
      ProbeAndReceive(world, probe, i);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
  }
  free(out);

  int found;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found,
             MPI_STATUS_IGNORE);
  EXPECT_EQ(found, 0);
}
