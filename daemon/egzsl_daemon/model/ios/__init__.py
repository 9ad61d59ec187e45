"""The head of Yoon et al., "Image-Object-Specific Prompt Learning for Few-Shot Class-Incremental
Learning". Equation numbers are the paper's. Every module but `config` and `plan` imports torch.
"""
