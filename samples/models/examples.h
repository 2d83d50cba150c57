/* Written by watch.py: a window of each exercise, from people unseen in training. */
static const struct {
    const char *exercise;
    float features[12];
} examples[] = {
    {"abduction",
     {-0.356f, 0.824f, -1.657f, 0.739f, 0.027f, 0.389f, -0.814f, 0.554f, -0.429f, 0.651f, -1.431f, 0.787f}},
    {"elevation",
     {0.362f, 0.759f, -0.937f, 1.455f, 0.152f, 0.37f, -0.689f, 0.814f, -0.583f, 0.695f, -1.411f, 0.849f}},
    {"external rotation",
     {-0.072f, 0.108f, -0.3f, 0.172f, 0.971f, 0.085f, 0.769f, 1.204f, 0.121f, 0.314f, -0.578f, 0.786f}},
    {"internal rotation",
     {-0.093f, 0.108f, -0.517f, 0.152f, 0.974f, 0.118f, 0.513f, 1.531f, -0.113f, 0.282f, -0.84f, 0.624f}},
    {"pendulum",
     {1.01f, 0.118f, 0.79f, 1.268f, 0.313f, 0.095f, 0.166f, 0.542f, -0.304f, 0.084f, -0.516f, -0.145f}},
    {"row",
     {-0.801f, 0.331f, -1.474f, -0.196f, 0.473f, 0.159f, 0.056f, 0.793f, -0.027f, 0.081f, -0.254f, 0.164f}},
    {"trapezius",
     {-1.022f, 0.083f, -1.263f, -0.859f, -0.021f, 0.067f, -0.258f, 0.171f, -0.064f, 0.129f, -0.35f, 0.266f}},
};
