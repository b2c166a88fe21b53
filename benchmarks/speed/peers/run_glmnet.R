# Times cv.glmnet on the arrays in a folder. Arguments: the folder, the family, the L1 ratio.
if (!requireNamespace("glmnet", quietly = TRUE)) quit(status = 3)
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
doubles <- function(file) readBin(file, "double", file.size(file) / 8)

y <- doubles("y")
folds <- doubles("folds") + 1
strengths <- doubles("strengths")
if (file.exists("X")) {
  X <- matrix(doubles("X"), length(y))
} else {
  starts <- doubles("starts")
  X <- Matrix::sparseMatrix(
    i = doubles("rows"), p = starts, x = doubles("values"),
    dims = c(length(y), length(starts) - 1), index1 = FALSE
  )
}

search <- function(X, y, folds) {
  # A censored row's duration has a minus sign.
  if (arguments[2] == "cox") y <- cbind(time = abs(y), status = y > 0)
  glmnet::cv.glmnet(
    X, y, family = arguments[2], alpha = as.numeric(arguments[3]), lambda = strengths,
    foldid = folds, grouped = max(folds) < nrow(X), standardize = FALSE
  )
}

few <- round(seq(1, length(y), length.out = min(length(y), 200)))
invisible(search(X[few, seq_len(min(ncol(X), 1000))], y[few], seq_along(few) %% 3 + 1))

# The rule of timing.py.
times <- c()
while (length(times) < 5 && sum(times) < 2) {
  times <- c(times, sum(system.time(fit <- search(X, y, folds))[c("user.self", "sys.self")]))
}

path <- coef(fit$glmnet.fit)
if (arguments[2] == "cox") path <- rbind(0, path)
if (!is.list(path)) path <- list(path)
writeBin(unlist(lapply(path, as.vector), use.names = FALSE), "path")
writeBin(min(times), "seconds")
