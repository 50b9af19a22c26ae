/* Reads a range and a bearing from each line, and prints the target's position and velocity. */
#include <stdio.h>

#include "tracker.h"

int main(void) {
  static char workspace[TRACKER_WORKSPACE_BYTES];
  float mean[4] = {9, 5, 0, 0};
  float covariance[4][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};
  float measurement[2];
  while (scanf("%f %f", &measurement[0], &measurement[1]) == 2) {
    if (tracker_run(mean, covariance, measurement, workspace) != TRACKER_OK) {
      fputs("this CPU lacks features that the tracker needs\n", stderr);
      return 1;
    }
    printf("%.9g %.9g %.9g %.9g\n", mean[0], mean[1], mean[2], mean[3]);
  }
  return 0;
}
