# rxode2's side of population.py: Rscript population.R RECORDS RTOL PREDICTIONS
# It prints the least processor time of a solve, in seconds.
arguments <- commandArgs(trailingOnly = TRUE)
rxode2::setRxThreads(1)
model <- rxode2::rxode2({
  cp <- central / V
  d / dt(gut) <- -ka * gut
  d / dt(central) <- ka * gut - CL * cp - Q * (cp - peripheral / V2)
  d / dt(peripheral) <- Q * (cp - peripheral / V2)
})
records <- read.csv(arguments[1], na.strings = ".")
subjects <- records[records$EVID == 1, c("ID", "ka", "CL", "V")]
events <- records[, c("ID", "TIME", "EVID", "AMT", "CMT", "ADDL", "II")]
subjects$Q <- 5
subjects$V2 <- 60
rtol <- as.numeric(arguments[2])
seconds <- Inf
for (round in 1:3) {
  took <- system.time(
    solved <- rxode2::rxSolve(model, subjects, events, rtol = rtol, atol = rtol / 100, cores = 1,
                              addDosing = FALSE, returnType = "data.frame")
  )
  seconds <- min(seconds, took[["user.self"]] + took[["sys.self"]])
}
writeBin(solved$cp, arguments[3])
cat(seconds, "\n")
