test('views', find_program('python3'), args: [files('views_test.py'), ptoc], timeout: 120)
