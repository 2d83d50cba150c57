# Usage: Rscript command_models.R ROWS OUT TREES LEAVES. OUT is an .rds file, or a CSV export.
suppressMessages(library(randomForest))
words <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(words[1])
trees <- as.integer(words[3])
leaves <- as.integer(words[4])
set.seed(0)
model <- randomForest(
  rows[names(rows) != "y"], factor(rows$y),
  ntree = trees, maxnodes = leaves, sampsize = 10 * leaves
)
if (endsWith(words[2], ".rds")) {
  saveRDS(model, words[2])
} else {
  nodes <- lapply(seq_len(trees), function(index) {
    tree <- getTree(model, index, labelVar = TRUE)
    cbind(tree, tree_idx = index, node_idx = seq_len(nrow(tree)))
  })
  write.csv(do.call(rbind, nodes), words[2], row.names = FALSE)
}
