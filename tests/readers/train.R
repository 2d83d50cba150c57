# Trains the models of test_rds.py into the working folder. Beside each model, NAME.bin holds
# R's values or class shares for the rows in rows.bin, where a factor is its code.
suppressMessages({
  library(randomForest)
  library(ranger)
})
set.seed(1)
n <- 200
x <- data.frame(
  a = round(rnorm(n), 2),
  b = round(rnorm(n, sd = 300)),
  colour = factor(sample(c("red", "green", "Blue", "gr\u00e9y"), n, TRUE), c("Blue", "green", "gr\u00e9y", "red")),
  site = factor(sample(40, n, TRUE), 1:40),
  size = factor(sample(c("s", "m", "l"), n, TRUE), c("s", "m", "l"), ordered = TRUE)
)
value <- with(x, a + b / 300 + 2 * (colour == "green") + as.integer(site) %% 3 + as.integer(size))
three <- cut(value, quantile(value, 0:3 / 3), c("walk", "id le", "say \"\u00e9\""), include.lowest = TRUE)
whole <- c(42, 3, 7)[three]
codes <- data.matrix(x)
writeBin(as.double(t(codes)), "rows.bin")

keep <- function(name, model, rows = x, ...) {
  saveRDS(model, paste0(name, ".rds"), ...)
  answers <- if (inherits(model, "randomForest")) {
    predict(model, rows, type = if (model$type == "regression") "response" else "prob")
  } else if (model$treetype == "Classification") {
    each <- predict(model, rows, predict.all = TRUE)$predictions
    sapply(sort(model$forest$class.values), function(class) rowMeans(each == class))
  } else {
    predict(model, rows)$predictions
  }
  writeBin(as.double(t(answers)), paste0(name, ".bin"))
}
forest <- function(...) randomForest(..., ntree = 10, maxnodes = 20)

keep("formula", forest(three ~ ., cbind(x, three)))
keep("cutoff", forest(x, factor(whole), cutoff = c(0.62, 0.27, 0.11)), compress = "xz")
keep("regression", forest(x, value, importance = TRUE), compress = "bzip2")
keep("corr.bias", forest(x, value, corr.bias = TRUE), version = 2)
keep("matrix", forest(unname(codes), value * 1e-8), unname(codes))
keep("combined", combine(forest(x, value), randomForest(x, value, ntree = 3)))
keep("in a function", (function(unused, bytes = as.raw(1:3)) {
  helper <- compiler::cmpfun(function(v) for (i in v) print(i))
  force(bytes)
  packaged <- list(stats::sd, as.environment("package:stats"), stats::var)
  forest(value ~ ., cbind(x, value))
})(stop("never evaluated")))

few <- transform(x, site = as.integer(site))
unranked <- transform(x, size = as.integer(size))
keep("ranger votes", ranger(x = x, y = three, num.trees = 10))
keep("ranger partition", ranger(
  value ~ ., cbind(few, value), num.trees = 10, respect.unordered.factors = "partition"
), few)
keep("ranger order", ranger(
  x = unranked, y = three, num.trees = 10, probability = TRUE, respect.unordered.factors = "order"
), unranked)
keep("ranger whole", ranger(x = x, y = whole, num.trees = 10, classification = TRUE))
saveRDS(ranger(x = x, y = whole, num.trees = 10, probability = TRUE), "ranger whole shares.rds")

takes_na <- packageVersion("ranger") >= "0.17"
gaps <- few
gaps$a[value > 3] <- NA
if (takes_na) gaps$colour[1:50] <- NA
writeBin(as.double(t(data.matrix(gaps))), "missing.bin")
if (!takes_na) gaps$a[value > 3] <- 1e30
keep("ranger NA", ranger(x = gaps, y = value, num.trees = 5), gaps)
keep("ranger NA partition", ranger(
  x = few, y = value, num.trees = 5, respect.unordered.factors = "partition"
), gaps)

wide <- as.data.frame(matrix(rnorm(20 * 300), 20))
long_formula <- reformulate(names(wide)[-1], "V1")
saveRDS(randomForest(long_formula, wide, ntree = 2), "wide.rds")
saveRDS(randomForest(x[1:30, ], three[1:30], ntree = 2, maxnodes = 4), "small.rds", compress = FALSE)
saveRDS(
  ranger(x = x[1:30, ], y = three[1:30], num.trees = 2, max.depth = 2, probability = TRUE),
  "ranger small.rds", compress = FALSE
)

a <- x$a
mode <- "order"
saveRDS(forest(value ~ I(a^2) + b, cbind(x, value)), "computed.rds")
saveRDS(forest(x, keep.forest = TRUE), "unsupervised.rds")
saveRDS(forest(x, value, keep.forest = FALSE), "no forest.rds")
saveRDS(ranger(x = x, y = value, num.trees = 1, write.forest = FALSE), "ranger no forest.rds")
saveRDS(ranger(x = x, y = value, num.trees = 1, respect.unordered.factors = mode), "ranger mode.rds")
times <- structure(cbind(time = abs(value), status = 1), class = "Surv")
saveRDS(ranger(x = codes, y = times, num.trees = 1), "survival.rds")
saveRDS(lm(value ~ a), "lm.rds")
save(x, file = "workspace.rds")
saveRDS(x, "ascii.rds", ascii = TRUE)

looped <- forest(x, value)
looped$forest$leftDaughter[1, 1] <- 1L
saveRDS(looped, "cycle.rds")
looped$forest$leftDaughter <- 1:2e9
saveRDS(looped, "sequence.rds")

# predict() would evaluate predvars, and make this file.
marked <- forest(value ~ a + b, cbind(x, value))
attr(marked$terms, "predvars")[[3]] <- call("{", call("file.create", file.path(getwd(), "ran")), quote(a))
saveRDS(marked, "with code.rds")

# A factor whose levels are not sorted, for test_reading.py.
shades <- c("red", "green", "blue", "grey")
unsorted <- data.frame(a = x$a, tens = 10 * x$b, colour = factor(shades[x$colour], shades))
two <- factor(ifelse(value > median(value), "high", "low"))
weighted <- forest(unsorted, two, cutoff = c(0.23, 0.77))
write.csv(do.call(rbind, lapply(seq_len(weighted$ntree), function(i) {
  nodes <- getTree(weighted, i, labelVar = TRUE)
  cbind(tree_idx = i, node_idx = seq_len(nrow(nodes)), nodes)
})), "factors.csv", row.names = FALSE)
ranked <- ranger(x = unsorted, y = value, num.trees = 5, respect.unordered.factors = "order")
saveRDS(ranked, "factors.rds")
tens <- data.frame(a = x$a, colour = factor(10 * as.integer(unsorted$colour)))
numbered <- forest(tens, value)
saveRDS(numbered, "numbered.rds")
write.csv(data.frame(
  data.matrix(unsorted),
  class = predict(weighted, unsorted),
  value = predict(ranked, unsorted)$predictions,
  numbered = predict(numbered, tens)
), "factors.rows.csv", row.names = FALSE)
