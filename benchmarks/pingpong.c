/* One-way message times between two ranks, printed in the layout of OSU's latency test. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST = 1 << 20, BATCHES = 9 };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *buffer = malloc(LARGEST);
    memset(buffer, 1, LARGEST);
    if (rank == 0) printf("# OSU MPI Latency Test\n# Size    Latency (us)\n");
    for (int size = 1; size <= LARGEST; size *= 2) {
        double times[BATCHES];
        int trips = size > 16384 ? 20 : 200;
        for (int batch = 0; batch < BATCHES; batch++) {
            double start = MPI_Wtime();
            for (int trip = 0; trip < trips; trip++) {
                if (rank == 0) MPI_Send(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
                MPI_Recv(buffer, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                if (rank == 1) MPI_Send(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
            }
            times[batch] = (MPI_Wtime() - start) / trips / 2;
        }
        qsort(times, BATCHES, sizeof *times, ascending);
        if (rank == 0) printf("%d    %.2f\n", size, times[BATCHES / 2] * 1e6);
    }
    return MPI_Finalize();
}
