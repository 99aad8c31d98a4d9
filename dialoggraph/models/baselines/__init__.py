"""The rival systems of Zheng et al.'s Table 1, reimplemented in outline."""
