// Prints the order in which rank 0 hears from the others. MPI leaves that order
// open, so it is a test of recording and replay.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  enum { kRounds = 8 };
  int rank;
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) printf("order:");
  for (int round = 0; round < kRounds; ++round) {
    if (rank != 0) MPI_Send(&rank, 1, MPI_INT, 0, round, MPI_COMM_WORLD);
    for (int heard = 1; rank == 0 && heard < size; ++heard) {
      int sender;
      MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, round, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
      printf(" %d", sender);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("\n");
  return MPI_Finalize();
}
