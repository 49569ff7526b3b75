"""Leaks that pass through helpers, threads and exit handlers, and whom they are laid to."""


def found(workplace):
    result = workplace.pytest("--crv-report=report.json")
    assert "failed" not in result.stdout and "missed a call" not in result.stdout, result.stdout
    return workplace.violations()


def test_a_file_that_is_opened_in_the_background_is_watched(workplace):
    workplace.write(
        test_pool_py="""
            import asyncio, functools, multiprocessing.pool, os
            from concurrent.futures import ThreadPoolExecutor
            opener = functools.partial(open, os.devnull, "w")
            async def opened():
                return await asyncio.get_running_loop().run_in_executor(None, opener)
            async def use():
                (await opened()).close()
                (await opened()).write("x")  # reported
                (await asyncio.to_thread(opener)).write("x")  # reported
            def test_loop():
                asyncio.run(use())
            def test_executor():
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(opener).result().close()
                    pool.submit(opener).result().write("x")  # reported
            def test_other_pool():
                with multiprocessing.pool.ThreadPool(1) as pool:
                    pool.apply(opener).close()
                    pool.apply(opener).write("x")
                pool.join()
        """
    )
    placeless, *rest = violations = found(workplace)
    assert {v["property"] for v in violations} == {"FileClosed"}
    assert [v["place"] for v in rest] == workplace.marked("test_pool.py")
    assert placeless["tests"] == ["test_pool.py::test_other_pool"]


def test_a_process_or_a_thread_is_laid_to_the_caller_of_what_starts_it(workplace):
    workplace.write(
        test_start_py="""
            import multiprocessing, threading
            def returned():
                process = multiprocessing.Process()
                process.start()
                return process
            def appended():
                processes = []
                for _ in range(1):
                    process = multiprocessing.Process()
                    process.start()
                    processes.append(process)
                return processes
            def looped():
                threads = [threading.Thread(target=threading.main_thread().join)]
                for thread in threads:
                    thread.start()
                return threads
            def given(process):
                process.start()
            def kept():
                process = multiprocessing.Process()
                process.start()  # reported
                return process.pid
            class Server:
                def __init__(self):
                    self.process = multiprocessing.Process()
                    self.process.start()
                def stop(self):
                    self.process.join()
            def test_all():
                returned().join()
                returned()  # reported
                appended()  # reported
                looped()  # reported
                given(multiprocessing.Process())  # reported
                kept()
                Server()  # reported
        """
    )
    assert [v["place"] for v in found(workplace)] == workplace.marked("test_start.py")


def test_what_an_exit_handler_closes_is_not_owed(workplace):
    workplace.write(
        test_exit_py="""
            import atexit, multiprocessing.util, os, time  # Its own handler is to run last.
            class Files:
                def __init__(self):
                    self.held = {}
                def release(self):
                    for file in self.held.values():
                        file.close()
            files, counted, forgotten = Files(), [], []
            atexit.register(lambda: files.release())
            atexit.register(lambda: len(counted))
            def stop(process):
                process.terminate()
                process.join()
            @atexit.register
            def shutdown():
                for child in multiprocessing.active_children():
                    stop(child)
            def test_all():
                multiprocessing.Process(target=time.sleep, args=[5]).start()
                files.held["null"] = open(os.devnull)
                counted.append(open(os.devnull))  # reported
                forgotten.append(open(os.devnull))  # reported
        """
    )
    assert [v["place"] for v in found(workplace)] == workplace.marked("test_exit.py")
